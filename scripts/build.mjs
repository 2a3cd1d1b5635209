// Brings dist/ up to date. Types are checked separately, by `npm run typecheck`.
import { buildDashboard } from './build-dashboard.mjs';
import { buildDocs } from './build-docs.mjs';
import { buildServer } from './build-server.mjs';

await buildServer();
buildDocs();
await buildDashboard();
