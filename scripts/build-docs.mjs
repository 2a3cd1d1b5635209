import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { writeIfChanged } from './files.mjs';

export const DOCS_OUTPUT = resolve('dist/docs');
const FILES = ['swagger-ui-bundle.js', 'swagger-ui.css', 'swagger-ui-bundle.js.LICENSE.txt', 'LICENSE', 'NOTICE'];

/** Copies what `/docs` needs of Swagger UI, so that users need not install the rest. */
export function buildDocs() {
  for (const name of FILES) {
    const source = createRequire(import.meta.url).resolve(`swagger-ui-dist/${name}`);
    writeIfChanged(join(DOCS_OUTPUT, name), readFileSync(source, 'utf8'));
  }
}
