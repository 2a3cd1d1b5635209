// Node's `parseEnv` and dotenv both cut a password at its #, and pass over a line that they cannot read.
import { StartupError } from '../common/errors.js';

const ASSIGNMENT = /^(?:export\s+)?([\w.-]+)\s*=(.*)$/s;
const OURS = /^SUREHOOK_/i;
/** As in YAML, a batch file or PowerShell. */
const MEANT_AS_OURS = /^(?:export\s+|set\s+|\$env:)?[^\w#]{0,3}SUREHOOK_/i;
const QUOTED = /^(["'`])((?:(?!\1).)*)\1\s*(?:#.*)?$/s;
const EXPANSION = /\$[A-Za-z_{(]|\\[\\$"]/;

class LineProblem extends Error {}

function readValue(text: string): string {
  const given = text.trim();
  const [, quote, quoted] = QUOTED.exec(given) ?? [];
  if (!quote && /^["'`]/.test(given)) throw new LineProblem('must end with the quote that it starts with.');
  if (/^[“”„‘’]/.test(given)) throw new LineProblem('has curly quotes. Use straight ones.');
  const value = quoted ?? (text.split(/\s#/, 1)[0] as string);
  if (/SUREHOOK_\w+\s*=/.test(value)) throw new LineProblem('runs into another setting. Give each a line of its own.');
  if (value.includes('\ufffd')) throw new LineProblem('is not UTF-8. Save the file as UTF-8.');
  if (quote !== "'" && (EXPANSION.test(value) || given.startsWith('~/'))) {
    throw new LineProblem(
      "has a $, ~ or \\ that a shell would replace. Write the value out, and put it in 'single quotes' to keep those.",
    );
  }
  return value.trim();
}

/** The `SUREHOOK_*` variables of a `.env` file. The lines of other programs are left alone. */
export function parseEnvFile(bytes: Uint8Array): Record<string, string> {
  if (bytes.includes(0)) throw new StartupError('.env is UTF-16, or no text at all. Save it as UTF-8.');
  const lines = new TextDecoder().decode(bytes).split(/\r\n?|\n/);
  const variables: Record<string, string> = {};
  for (const [at, untrimmed] of lines.entries()) {
    const line = untrimmed.trim();
    if (!MEANT_AS_OURS.test(line)) continue;
    const [, name = '', given = ''] = ASSIGNMENT.exec(line) ?? [];
    if (!OURS.test(name)) throw new StartupError(`.env, line ${at + 1}: write a setting as SUREHOOK_NAME=value.`);
    try {
      const value = readValue(given);
      if ((variables[name] ?? value) !== value) throw new LineProblem('is set above to another value. Keep one.');
      variables[name] = value;
    } catch (error) {
      throw error instanceof LineProblem ? new StartupError(`.env, line ${at + 1}: ${name} ${error.message}`) : error;
    }
  }
  return variables;
}
