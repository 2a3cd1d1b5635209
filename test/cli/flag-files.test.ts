import { expect, test } from 'vitest';
import { readSecret } from '../../src/cli/commands/destination-flags.js';
import { fileText } from '../../src/cli/flags.js';
import { fileWith } from './support.js';

test.each([
  ['Latin-1', Buffer.from('contraseña', 'latin1')],
  ['UTF-16', Buffer.from('\ufeffsecret\r\n', 'utf16le')],
  ['UTF-16 without a mark', Buffer.from('secret', 'utf16le')],
])('a script or a secret in %s is refused, not stored with other characters', (_, bytes) => {
  expect(() => fileText(fileWith(bytes))).toThrow('saved as UTF-8');
  expect(() => readSecret('--set password', `@${fileWith(bytes)}`)).toThrow(/^--set password: .* saved as UTF-8/);
});

test('a secret in UTF-8 loses only what an editor adds', () => {
  expect(readSecret('--set password', `@${fileWith('\ufeffcontraseña\r\n')}`)).toBe('contraseña');
});
