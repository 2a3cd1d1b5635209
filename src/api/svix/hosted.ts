// Which paths are Svix's, and the refusal for those that only its hosted edition has.
import { SvixError } from './errors.js';

const SVIX_PATH =
  /^\/ingest\/api\/v1\/|^\/api\/v1\/(app|auth|event-type|health|operational-webhook|background-task|imported|admin|connector|environment|management|msg|stream|stats\/usage)(\/|\?|$)/;

/** By the path under `/api/v1`, each with what to do instead. */
const HOSTED: [path: RegExp, advice: string][] = [
  [/^\/app\/[^/]+\/integration/, "For a customer's own program, create a key with its tenant: POST /api/v1/keys."],
  [/^\/app\/[^/]+\/(poller|polling-endpoint|events)/, 'Use a pull endpoint.'],
  [
    /^\/app\/[^/]+\/msg\/(bulk-expunge|expunge-all-contents)/,
    'Expunge each message, or use POST /api/v1/maintenance/purge.',
  ],
  [/^\/app\/[^/]+\/msg\/precheck\//, 'Send the message: one that no endpoint wants costs little.'],
  [/^\/app\/[^/]+\/endpoint\/[^/]+\/bulk-replay/, 'Use recover, replay-missing or resend.'],
  [/^\/app\/[^/]+\/endpoint\/[^/]+\/(auto-config|oauth|mtls|ca$)/, 'Use PATCH /api/v1/webhooks/endpoints/:id.'],
  [/^\/app\/[^/]+\/endpoint\/[^/]+\/transformation\/simulate/, 'Use POST /api/v1/webhooks/transform/try.'],
  [/^\/app\/[^/]+\/(destination|auto-?config|stream)/, 'Use POST /api/v1/webhooks/endpoints.'],
  [/^\/auth\/app\/[^/]+\/expire-all/, 'Log each token out, or revoke the key that made them.'],
  [/^\/(auth\/(?!stream).*token|management\/authentication)/, 'Use POST /api/v1/keys.'],
  [/^\/event-type\/[^/]+\/retry-schedule/, "Set an endpoint's `retry`: PATCH /api/v1/webhooks/endpoints/:id."],
  [/^\/msg\/broadcast/, 'Use POST /api/v1/events/batch.'],
  [/^\/auth\/whoami/, 'Use GET /api/v1/me.'],
  [/^\/event-type\/(import|export)\//, 'Use POST /api/v1/event-types/import and GET /api/v1/event-types/export.'],
  [/^\/background-task\/?$/, 'Read a task by its id.'],
  [/^\/admin\//, 'Use POST /api/v1/webhooks/dlq/replay.'],
  [/^\/stats\/usage/, 'Use GET /api/v1/stats.'],
  [/^\/environment/, 'Use surehook backup.'],
  [/^\/(connector|ingest|management|stream|auth\/stream)/, 'It has nothing of the kind.'],
];

export function isSvixPath(url: string): boolean {
  return SVIX_PATH.test(url);
}

/** Call it for a request that no route takes. */
export function refuseHostedRoute(url: string): void {
  const path = url.replace(/^\/api\/v1|\?.*/g, '');
  const [, advice] = (isSvixPath(url) && HOSTED.find(([pattern]) => pattern.test(path))) || [];
  if (advice) throw new SvixError(501, 'not_implemented', `Surehook does not have this route of Svix's. ${advice}`);
}
