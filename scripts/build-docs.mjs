import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';

export const DOCS_OUTPUT = resolve('dist/docs');
const FILES = ['swagger-ui-bundle.js', 'swagger-ui.css', 'swagger-ui-bundle.js.LICENSE.txt', 'LICENSE', 'NOTICE'];

/** Copies what `/docs` needs of Swagger UI, so that users need not install the rest. */
export function buildDocs() {
  mkdirSync(DOCS_OUTPUT, { recursive: true });
  for (const name of FILES) {
    const content = readFileSync(createRequire(import.meta.url).resolve(`swagger-ui-dist/${name}`));
    const target = join(DOCS_OUTPUT, name);
    if (!existsSync(target) || !readFileSync(target).equals(content)) writeFileSync(target, content);
  }
}
