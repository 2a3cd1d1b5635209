import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { expect, it } from 'vitest';
import { filesIn } from '../../scripts/files.mjs';

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
/** Imports, and paths that are given to `createRequire`. */
const LOADS =
  /^(?:import (?:.* from )?|\} from )"([^"]+)";$|\bimport\("([^"]+)"\)|import\.meta\.url\)(?:\.resolve)?\("([^"]+)"/gm;

const built = (ending: string) =>
  filesIn('dist')
    .filter((file) => file.endsWith(ending) && !/^dist.(dashboard|docs)/.test(file))
    .map((file) => readFileSync(file, 'utf8'));
const loaded = built('.js')
  .flatMap((code) => [...code.matchAll(LOADS)].map((match) => match.slice(1).join('')))
  .filter((name) => !/^[.#]/.test(name) && !isBuiltin(name));

it('bundles nothing but its own sources', () => {
  const sources = built('.js.map').flatMap((map) => JSON.parse(map).sources);
  expect(sources).toContainEqual(expect.stringContaining('src/engine.ts'));
  expect(sources.filter((source) => !/^(\.\.\/)+src\//.test(source))).toEqual([]);
});

it('depends on exactly the packages that the build loads', () => {
  const packages = new Set(loaded.map((name) => /^(@[^/]+\/)?[^/]+/.exec(name)[0]));
  expect([...packages].sort()).toEqual(Object.keys(dependencies).sort());
});

it.each([['ajv', 'dist/compile/']])('pins %s for as long as it loads a private file of it', (name, folder) => {
  expect(loaded).toContainEqual(expect.stringContaining(`${name}/${folder}`));
  expect(dependencies[name]).toMatch(/^\d+\.\d+\.\d+$/);
});
