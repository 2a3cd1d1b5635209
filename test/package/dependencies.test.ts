import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { expect, it } from 'vitest';
import { filesIn } from '../../scripts/files.mjs';

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
/** Imports, and paths that are given to `createRequire`. */
const LOADS = /^(?:import .*|\}) from "([^"]+)";$|\bimport\("([^"]+)"\)|import\.meta\.url\)(?:\.resolve)?\("([^"]+)"/gm;

it('depends on exactly the packages that the build loads', () => {
  const code = filesIn('dist').filter((file) => file.endsWith('.js') && !/^dist.(dashboard|docs)/.test(file));
  const loaded = code
    .flatMap((file) => [...readFileSync(file, 'utf8').matchAll(LOADS)].map((match) => match.slice(1).join('')))
    .filter((name) => !/^[.#]/.test(name) && !isBuiltin(name))
    .map((name) => /^(@[^/]+\/)?[^/]+/.exec(name)[0]);
  // The types need zod.
  expect([...new Set([...loaded, 'zod'])].sort()).toEqual(Object.keys(dependencies).sort());
});
