// Made from the OpenAPI document by `npm run generate`. Do not edit.
// biome-ignore-all format: generated
// biome-ignore-all lint: generated
import type { Route } from '../shapes.js';

export const ROUTES: Route[] = [
  {"name":"events.publish","method":"POST","path":"/api/v1/events","params":[],"hasInput":true,"keyed":true,"paged":false},
  {"name":"events.list","method":"GET","path":"/api/v1/events","params":[],"hasInput":true,"keyed":false,"paged":true},
  {"name":"events.publishBatch","method":"POST","path":"/api/v1/events/batch","params":[],"hasInput":true,"keyed":true,"paged":false},
  {"name":"events.get","method":"GET","path":"/api/v1/events/{id}","params":["id"],"hasInput":false,"keyed":false,"paged":false},
  {"name":"endpoints.create","method":"POST","path":"/api/v1/webhooks/endpoints","params":[],"hasInput":true,"keyed":false,"paged":false},
  {"name":"endpoints.list","method":"GET","path":"/api/v1/webhooks/endpoints","params":[],"hasInput":true,"keyed":false,"paged":true},
  {"name":"endpoints.get","method":"GET","path":"/api/v1/webhooks/endpoints/{id}","params":["id"],"hasInput":false,"keyed":false,"paged":false},
  {"name":"endpoints.update","method":"PATCH","path":"/api/v1/webhooks/endpoints/{id}","params":["id"],"hasInput":true,"keyed":false,"paged":false},
  {"name":"endpoints.delete","method":"DELETE","path":"/api/v1/webhooks/endpoints/{id}","params":["id"],"hasInput":false,"keyed":false,"paged":false},
  {"name":"endpoints.test","method":"POST","path":"/api/v1/webhooks/endpoints/{id}/test","params":["id"],"hasInput":false,"keyed":false,"paged":false},
  {"name":"endpoints.rotateSecret","method":"POST","path":"/api/v1/webhooks/endpoints/{id}/rotate-secret","params":["id"],"hasInput":true,"keyed":false,"paged":false},
  {"name":"endpoints.retryNow","method":"POST","path":"/api/v1/webhooks/endpoints/{id}/retry-now","params":["id"],"hasInput":false,"keyed":false,"paged":false},
  {"name":"deliveries.list","method":"GET","path":"/api/v1/webhooks/deliveries","params":[],"hasInput":true,"keyed":false,"paged":true},
  {"name":"endpoints.deliveries","method":"GET","path":"/api/v1/webhooks/endpoints/{id}/deliveries","params":["id"],"hasInput":true,"keyed":false,"paged":true},
  {"name":"deliveries.get","method":"GET","path":"/api/v1/webhooks/deliveries/{id}","params":["id"],"hasInput":false,"keyed":false,"paged":false},
  {"name":"deliveries.resend","method":"POST","path":"/api/v1/webhooks/deliveries/{id}/resend","params":["id"],"hasInput":false,"keyed":false,"paged":false},
  {"name":"dlq.list","method":"GET","path":"/api/v1/webhooks/dlq","params":[],"hasInput":true,"keyed":false,"paged":true},
  {"name":"dlq.replay","method":"POST","path":"/api/v1/webhooks/dlq/replay","params":[],"hasInput":true,"keyed":false,"paged":false},
  {"name":"dlq.discard","method":"POST","path":"/api/v1/webhooks/dlq/discard","params":[],"hasInput":true,"keyed":false,"paged":false},
  {"name":"maintenance.purge","method":"POST","path":"/api/v1/maintenance/purge","params":[],"hasInput":true,"keyed":false,"paged":false},
  {"name":"stats.get","method":"GET","path":"/api/v1/stats","params":[],"hasInput":true,"keyed":false,"paged":false},
  {"name":"dlq.groups","method":"GET","path":"/api/v1/webhooks/dlq/groups","params":[],"hasInput":true,"keyed":false,"paged":true},
  {"name":"events.types","method":"GET","path":"/api/v1/event-types","params":[],"hasInput":true,"keyed":false,"paged":true},
  {"name":"cluster.nodes","method":"GET","path":"/api/v1/cluster/nodes","params":[],"hasInput":true,"keyed":false,"paged":true},
];
