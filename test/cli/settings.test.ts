import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseEnvFile } from '../../src/cli/environment.js';
import { StartupError } from '../../src/common/errors.js';
import { environmentName } from '../../src/common/settings/settings.js';
import { parseSettings, SETTING_NAMES } from '../../src/features/settings.js';
import { API_KEY, startNode, temporaryFolder } from '../support/node.js';
import { commandFor, commandWith } from './support.js';

const SEEDED = { seed: 4780, numRuns: 1000 };
const read = (text: string | Buffer) => parseEnvFile(Buffer.from(text));

describe('.env', () => {
  test.each([
    ['a byte-order mark', '\ufeffSUREHOOK_A=1\nSUREHOOK_B=p#q'],
    ['CRLF', 'SUREHOOK_A=1\r\nSUREHOOK_B=p#q\r\n'],
    ['CR', 'SUREHOOK_A=1\rSUREHOOK_B=p#q\r'],
    ['quotes', `SUREHOOK_A="1"\nSUREHOOK_B='p#q'`],
    ['export and spaces', '  export  SUREHOOK_A = 1 \n \n\tSUREHOOK_B=\tp#q\u00a0'],
    ['shell declarations', 'declare -x SUREHOOK_A="1";\ntypeset -gx SUREHOOK_B=p#q\nexport SUREHOOK_A SUREHOOK_B'],
    ['others that name ours', 'MY_SUREHOOK_A=2\nRUN="SUREHOOK_A=2 x" # SUREHOOK_A=3\nSUREHOOK_A=1\nSUREHOOK_B=p#q'],
    ['comments', `# it's\nSUREHOOK_A=1 # one\n  # SUREHOOK_A=2\nSUREHOOK_B="p#q" # "two"\n#SUREHOOK_C=3`],
    ['a name repeated with its value', 'SUREHOOK_A=1\nSUREHOOK_B=p#q\nSUREHOOK_A="1"'],
    ["other programs' lines", 'X="open\nSUREHOOK_A=1\nPEM="a\nb=="\nwords\nY=$SUREHOOK_A\nSUREHOOK_B=p#q'],
    ['a comment in Latin-1', Buffer.from('# caf\xe9\nSUREHOOK_A=1\nSUREHOOK_B=p#q', 'latin1')],
  ])('reads a file with %s as a clean one', (_, text) => {
    expect(read(text)).toEqual({ SUREHOOK_A: '1', SUREHOOK_B: 'p#q' });
  });

  test('keeps a Windows path, and a value that is only a comment is empty', () => {
    expect(read('SUREHOOK_A="C:\\new\\table"\nSUREHOOK_B= # later')).toEqual({
      SUREHOOK_A: 'C:\\new\\table',
      SUREHOOK_B: '',
    });
  });

  test.each([
    [Buffer.from('\ufeffSUREHOOK_A=hush', 'utf16le'), /UTF-16.*Save it as UTF-8/],
    [Buffer.from('SUREHOOK_A=hush\xe9', 'latin1'), /line 1: SUREHOOK_A is not UTF-8/],
    ['SUREHOOK_A=1\n\nSUREHOOK_A=hush', /line 3: SUREHOOK_A is set above/],
    ['SUREHOOK_A="hush\nSUREHOOK_B="2"', /line 1: SUREHOOK_A must end with the quote/],
    ['SUREHOOK_A="hush"more', /must end with the quote/],
    ['SUREHOOK_A=“hush”', /curly quotes/],
    ['SUREHOOK_A=$hush', /a shell would replace/],
    ['SUREHOOK_A="$(cat hush)"', /a shell would replace/],
    ['SUREHOOK_A=~/hush', /a shell would replace/],
    ['SUREHOOK_A=hush SUREHOOK_B=2', /a line of its own/],
    ['SUREHOOK_A=hush OTHER=2', /a line of its own/],
    ['SUREHOOK_A=/hushNODE_ENV=production', /a line of its own/],
    ['export OTHER=1 SUREHOOK_A=hush', /line 1: .*a line of its own/],
    ['OTHER=1SUREHOOK_A=hush', /line 1: .*a line of its own/],
    ['OTHER="1"SUREHOOK_A=hush', /line 1: .*a line of its own/],
    ['# the storeSUREHOOK_A=hush', /line 1: .*a line of its own/],
    ['Environment="SUREHOOK_A=hush"', /line 1: .*a line of its own/],
    ['SUREHOOK_A=hush;', /a shell would replace/],
    ['SUREHOOK_A=hush \\', /a shell would replace/],
    ['SUREHOOK_A=`cat hush`', /a shell would replace/],
    ['setenv SUREHOOK_A hush', /line 1: write a setting as/],
    ['SUREHOOK_A: hush', /line 1: write a setting as/],
    ['set SUREHOOK_A=hush', /line 1: write a setting as/],
    ['$env:SUREHOOK_A="hush"', /line 1: write a setting as/],
    ['  - SUREHOOK_A=hush', /line 1: write a setting as/],
  ])('names the cause, and not the value, in %s', (text, message) => {
    expect(() => read(text)).toThrow(message);
    expect(() => read(text)).not.toThrow(/hush/);
  });

  test('gives any printable value back as it was written, or refuses it', () => {
    const value = fc.stringMatching(/^[!-~]{1,20}$/);
    const space = fc.constantFrom('', ' ', '\t ');
    const end = fc.constantFrom('\n', '\r\n', ' # note\n', '\n \n');
    const property = fc.property(value, fc.constantFrom('', '"', "'"), space, end, (text, quote, gap, ending) => {
      fc.pre(quote ? !text.includes(quote) : !/^["'`#]/.test(text));
      const file = `${gap}SUREHOOK_A${gap}=${gap}${quote}${text}${quote}${ending}SUREHOOK_B=2`;
      try {
        expect(read(file)).toEqual({ SUREHOOK_A: text, SUREHOOK_B: '2' });
      } catch (error) {
        if (!(error instanceof StartupError) || quote === "'" || !/[$~\\;=]/.test(text)) throw error;
      }
    });
    fc.assert(property, SEEDED);
  });
});

describe('values', () => {
  test('are safe by default', () => {
    expect(parseSettings({})).toMatchObject({ host: '127.0.0.1', port: 4780, allowNetworks: [], allowHttp: false });
  });

  test.each([
    ['allowHttp', 'FALSE', false],
    ['allowHttp', 'yes', true],
    ['logLevel', 'WARN', 'warn'],
    ['host', '::', '::'],
    ['publicUrl', 'https://example.com/hooks/', 'https://example.com/hooks/'],
    ['retentionDays', '0.5', 0.5],
    ['allowNetworks', '10.0.0.0/8, fd00::/8,', ['10.0.0.0/8', 'fd00::/8']],
    ['databaseUrl', 'postgres://u:p%23q@db/x?user=a@b', 'postgres://u:p%23q@db/x?user=a@b'],
    ['databaseUrl', 'postgres://u@/x?host=/run/postgresql', 'postgres://u@/x?host=/run/postgresql'],
  ])('%s takes %s', (name, text, value) => {
    expect(parseSettings({ [name]: text })).toHaveProperty(name, value);
  });

  test.each([
    ['port', '0x10', /whole number from 0 to 65535/],
    ['priceSourceCircuitCooldownMs', '900.000', /whole number/],
    ['retentionDays', '30d', /number of days/],
    ['host', 'localhost:4780', /without a scheme or a port/],
    ['allowHttp', 'maybe', /true or false/],
    ['allowNetworks', '10/8', /CIDRs/],
    ['allowNetworks', 'fe80::1%eth0', /CIDRs/],
    ['allowNetworks', '::ffff:0x7f.0.0.1', /CIDRs/],
    ['publicUrl', 'https://example.com/?a=1', /without credentials, a query/],
    ['publicUrl', 'https://user:hush@example.com', /without credentials, a query/],
    ['redisUrl', 'redis://u:123#x@db/x', /write # as %23/],
    ['redisUrl', 'redis://u:50%off@cache', /Write it as %25/],
    ['redisUrl', 'redis://cache/sessions', /not a database's number/],
    ['databaseUrl', 'postgres://u:123/x@db/x', /%2F/],
    ['databaseUrl', 'postgres://u:123?more=x@db/x', /%3F/],
    ['redisUrl', 'redis://cache', /needs PostgreSQL/],
  ])('%s refuses %s', (name, text, message) => {
    const parse = () => parseSettings({ [name]: text }, environmentName);
    expect(parse).toThrow(message);
    expect(parse).toThrow(environmentName(name));
  });

  test('any text is taken, or refused with the name and what is allowed', () => {
    const text = fc.oneof(fc.string({ unit: 'binary' }), fc.webUrl(), fc.ipV6(), fc.double().map(String));
    const property = fc.property(fc.constantFrom(...SETTING_NAMES), text, (name, value) => {
      try {
        parseSettings({ [name]: value }, environmentName);
      } catch (error) {
        expect(error).toBeInstanceOf(StartupError);
        expect((error as Error).message).toMatch(
          new RegExp(`^${environmentName(name)}\\S* (must be|needs|has) (?!undefined)`),
        );
      }
    });
    fc.assert(property, SEEDED);
  });
});

describe('the command', () => {
  test('prefers the environment to .env, and warns of a misspelt name', async () => {
    const node = await startNode('sqlite');
    const cwd = temporaryFolder();
    writeFileSync(join(cwd, '.env'), `SUREHOOK_URL=${node.url}\nSUREHOOK_API_KEY=${API_KEY}x\nsurehook_prot=1\n`);
    const { code, stderr } = await commandWith({ apiKey: `"${API_KEY}"` }).run(['endpoints'], { cwd });
    expect(stderr).toContain('surehook_prot is not a setting. Did you mean "SUREHOOK_PORT"?');
    expect(code).toBe(0);
  });

  test('passes over what Kubernetes sets for a service of its name', async () => {
    const env = {
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      SUREHOOK_PORT: 'tcp://127.0.0.1:4780',
      SUREHOOK_PORT_4780_TCP_ADDR: '127.0.0.1',
      SUREHOOK_SERVICE_PORT_HTTP: '4780',
      SUREHOOK_API_PORT: 'tcp://127.0.0.1:4780',
      SUREHOOK_API_SERVICE_HOST: '127.0.0.1',
    };
    const { run } = commandFor(await startNode('sqlite'));
    expect(await run(['endpoints', '--json'], { env })).toMatchObject({ code: 0, stderr: '' });
  });

  test('stops a start with every wrong value, and takes a folder named .env for no file', async () => {
    const cwd = temporaryFolder();
    mkdirSync(join(cwd, '.env'));
    const env = { SUREHOOK_PORT: 'http', SUREHOOK_API_KEY: 'short' };
    const { code, stderr } = await commandWith({}).run(['serve'], { cwd, env });
    expect(stderr).toMatch(/^SUREHOOK_PORT must be .*\nSUREHOOK_API_KEY must be 24 or more .*\n$/);
    expect(code).toBe(1);
  });
});
