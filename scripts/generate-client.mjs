// Brings src/client/generated/ up to date with the operations.
import { writeFileSync } from 'node:fs';
import { openApiDocument } from '../src/api/openapi.ts';
import { clientSource } from './client-source.mjs';

for (const [path, text] of Object.entries(await clientSource(openApiDocument()))) writeFileSync(path, text);
