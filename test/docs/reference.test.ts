import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { KNOWN_VARIABLES } from '../../src/cli/environment.js';
import { environmentName } from '../../src/common/settings/settings.js';
import { DEFAULT_SETTINGS, newEndpointSchema } from '../../src/endpoints/fields.js';
import { parseSettings, SETTING_NAMES } from '../../src/features/settings.js';
import { blocksOf, PAGES, proseOf, rowsOf, textOf } from './pages.js';

const ALL_PAGES = ['README.md', 'CHANGELOG.md', 'bench/README.md', ...PAGES];

function anchorsOf(page: string) {
  const headings = [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) => heading.toLowerCase());
  return headings.map((heading) => heading.replace(/[^\p{L}\p{N} _-]/gu, '').replaceAll(' ', '-'));
}

test('every link leads to a file, and to a heading that it has', () => {
  const links = ALL_PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?![a-z]+:)([^)#]*)#?([^)]*)\)/g)].map(([link, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page;
      return { name: `${page}: ${link}`, holds: existsSync(file) && (!anchor || anchorsOf(file).includes(anchor)) };
    }),
  );
  expect(links.length).toBeGreaterThan(PAGES.length);
  expect(links.filter((link) => !link.holds).map((link) => link.name)).toEqual([]);
});

test('the README lists every page', () => {
  expect(PAGES.filter((page) => !textOf('README.md').includes(`](${page}) `))).toEqual([]);
});

test('the settings page has every setting with its default, and no page has another', () => {
  const defaults = parseSettings({});
  const documented = rowsOf('docs/running/settings.md', /^SUREHOOK_/).map(([name, value]) => [name, value]);
  const actual = SETTING_NAMES.map((name) => [environmentName(name), String(defaults[name] ?? '')]);
  expect(documented.sort()).toEqual(actual.sort());
  const named = ALL_PAGES.flatMap((page) => proseOf(page).match(/SUREHOOK_[A-Z_]*[A-Z]\b/g) ?? []);
  expect(named.filter((name) => !KNOWN_VARIABLES.includes(name))).toEqual([]);
});

test('the pages on endpoints and retries have every field', () => {
  const fields = rowsOf('docs/endpoints.md', /./).map(([name]) => name);
  expect(fields).toEqual(expect.arrayContaining(Object.keys(newEndpointSchema.shape)));
  const policy = rowsOf('docs/retries.md', /./).map(([name, value]) => [name, value]);
  const defaults = Object.entries(DEFAULT_SETTINGS.retry).map(([name, value]) => [name, JSON.stringify(value)]);
  expect(policy).toEqual(expect.arrayContaining(defaults));
});

test.each([
  ['js', 'node/receiver.mjs'],
  ['python', 'python/receiver.py'],
  ['go', 'go/main.go'],
])('the %s on the page about receiving is that of the example', (language, file) => {
  const [block] = blocksOf('docs/receiving.md').filter((each) => each.language === language);
  expect(textOf(`examples/receivers/${file}`)).toContain(block.code);
});
