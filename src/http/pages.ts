import type { IncomingMessage, ServerResponse } from 'node:http';
import { fileURLToPath } from 'node:url';
import type { Services } from '../api/services.js';

/** Serves the dashboard, `/docs` and `/openapi.json`. Gives false if nothing is at this path. */
export type Pages = (request: IncomingMessage, response: ServerResponse) => Promise<boolean>;

// The same from src/http and from dist/http.
const BUILT_APP = fileURLToPath(new URL('../../dist/dashboard', import.meta.url));
const OPERATOR_PAGE =
  /^\/($|(endpoints|events|deliveries|dead-letters|search|sources|prices|keys|cluster|portal-links)(\/|$))/;
const PORTAL_PAGE = /^\/portal(\/|$)/;
const DOCS = /^\/(docs(\/|$)|openapi\.json$)/;
const ASSET = /^\/assets\/[\w-]+\.(js|css|svg)$/;
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

async function sendFile(
  path: string,
  headers: Record<string, string>,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<boolean> {
  const { default: sirv } = await import('sirv');
  const setHeaders = (): void => {
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    response.setHeader('x-content-type-options', 'nosniff');
    // sirv neither handles an error of the file's stream nor closes it when the client goes away.
    response.once('pipe', (file) => {
      file.once('error', () => response.destroy());
      response.once('close', () => file.destroy());
    });
  };
  // `dev` looks at the disk each time, so a rebuild under a running node is served.
  const serve = sirv(BUILT_APP, { dev: true, etag: true, brotli: true, gzip: true, extensions: [], setHeaders });
  request.url = path;
  // sirv throws on a backward range, and nothing here is large enough to need one.
  request.headers.range = undefined;
  let isFound = true;
  serve(request, response, () => {
    isFound = false;
  });
  return isFound;
}

function pageHeaders(frameOrigins: readonly string[]): Record<string, string> {
  return {
    'content-security-policy': `${POLICY}; frame-ancestors ${frameOrigins.join(' ') || "'none'"}`,
    'referrer-policy': 'no-referrer',
    // Never revalidated, since a 304 would keep the policy of earlier settings.
    'cache-control': 'no-store',
    ...(frameOrigins.length === 0 && { 'x-frame-options': 'DENY' }),
  };
}

export function createPages({ platform }: Services): Pages {
  const operatorHeaders = pageHeaders([]);
  const portalHeaders = pageHeaders(platform.settings.frameOrigins.map((origin) => new URL(origin).origin));
  const assetHeaders = { 'cache-control': 'public, max-age=31536000, immutable' };

  return async (request, response) => {
    if (request.method !== 'GET' && request.method !== 'HEAD') return false;
    const [path = ''] = (request.url as string).split('?', 1);
    if (DOCS.test(path)) return (await import('./docs.js')).serveDocs(request, response);
    if (OPERATOR_PAGE.test(path)) return sendFile('/index.html', operatorHeaders, request, response);
    if (PORTAL_PAGE.test(path)) return sendFile('/index.html', portalHeaders, request, response);
    if (ASSET.test(path)) return sendFile(path, assetHeaders, request, response);
    return false;
  };
}
