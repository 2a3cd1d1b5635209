// Brings dist/ up to date. Types are checked separately, by `npm run typecheck`.
import { existsSync } from 'node:fs';
import { buildDashboard, DASHBOARD_CONFIG } from './build-dashboard.mjs';
import { buildDocs } from './build-docs.mjs';
import { buildServer } from './build-server.mjs';

await buildServer();
buildDocs();
if (existsSync(DASHBOARD_CONFIG)) await buildDashboard();
