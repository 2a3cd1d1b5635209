import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import { openApiDocument } from '../api/openapi.js';
import { sendText } from './respond.js';

/** The browser itself keeps the page from contacting anyone else. */
const CONTENT_POLICY =
  "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

const PAGE = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Surehook API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/docs/swagger-ui.css">
</head>
<body>
<main id="reference"></main>
<script src="/docs/swagger-ui-bundle.js"></script>
<script src="/docs/start.js"></script>
</body>
</html>
`;

const START = `SwaggerUIBundle({
  url: '/openapi.json',
  dom_id: '#reference',
  deepLinking: true,
  displayOperationId: true,
  validatorUrl: null,
});
`;

function readAsset(name: string): Promise<string> {
  return readFile(createRequire(import.meta.url).resolve(`#docs/${name}`), 'utf8');
}

/** Made on first use. These need no key, so none may cost much to ask for again. */
function once(make: () => string | Promise<string>): () => string | Promise<string> {
  let made: string | Promise<string> | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

const FILES = new Map<string, [type: string, read: () => string | Promise<string>]>([
  ['/openapi.json', ['application/json', once(() => JSON.stringify(openApiDocument()))]],
  ['/docs', ['text/html', () => PAGE]],
  ['/docs/start.js', ['text/javascript', () => START]],
  ['/docs/swagger-ui-bundle.js', ['text/javascript', once(() => readAsset('swagger-ui-bundle.js'))]],
  ['/docs/swagger-ui.css', ['text/css', once(() => readAsset('swagger-ui.css'))]],
]);

/** Serves `/openapi.json`, `/docs` and its assets. Gives false for anything else. */
export async function serveDocs({ method, url = '' }: IncomingMessage, response: ServerResponse): Promise<boolean> {
  const file = FILES.get(url.replace(/\/?(\?.*)?$/, ''));
  if (!file || (method !== 'GET' && method !== 'HEAD')) return false;
  const [type, read] = file;
  const text = await read();
  response.setHeader('content-security-policy', CONTENT_POLICY);
  response.setHeader('x-content-type-options', 'nosniff');
  sendText(response, 200, `${type}; charset=utf-8`, text);
  return true;
}
