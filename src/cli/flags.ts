import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { RawJson } from '../common/json/raw-json.js';

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function between(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = wholeNumber(text);
    if (value < least || value > most) throw new InvalidArgumentError(`It must be from ${least} to ${most}.`);
    return value;
  };
}

export function decimal(text: string): number {
  if (!/^\d*\.?\d+$/.test(text)) throw new InvalidArgumentError('It must be a number, such as 1.5.');
  return Number(text);
}

/** Separated by commas, or given by repeating the flag. */
export function words(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(/[\s,]+/).filter(Boolean)];
}

/** As `words`, for names that may hold a space. */
export function names(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((name) => name.trim())];
}

export function wholeNumbers(text: string, earlier: number[] = []): number[] {
  return [...earlier, ...words(text).map(wholeNumber)];
}

/** Kept as text, so that no number is rounded on the way. */
export function json(text: string): RawJson {
  try {
    JSON.parse(text);
  } catch {
    throw new InvalidArgumentError("It must be JSON, with its strings in double quotes and 'single quotes' around it.");
  }
  return new RawJson(text);
}

function fileBytes(path: string | number): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new InvalidArgumentError(`It must be a file that can be read (${(error as NodeJS.ErrnoException).code}).`);
  }
}

/** Decoded regardless, a script or a secret in another encoding would be stored with other characters. */
export function fileText(path: string | number): string {
  const bytes = fileBytes(path);
  if (!isUtf8(bytes) || bytes.includes(0)) throw new InvalidArgumentError('It must be text that is saved as UTF-8.');
  return bytes.toString();
}

/** A span back from now, or a day in UTC. The node checks anything else as RFC 3339. */
export function time(text: string): string {
  const [, amount, unit] = /^(\d{1,5})([smhd])$/.exec(text) ?? [];
  if (unit) return new Date(Date.now() - Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS]).toISOString();
  if (/^\d{4}-\d\d-\d\d$/.test(text)) return `${text}T00:00:00Z`;
  if (/^\d{4}-.*(Z|[+-]\d\d:\d\d)$/.test(text)) return text;
  throw new InvalidArgumentError('It must be like 30m, 2h or 7d (ago), 2027-01-31 (UTC) or 2027-01-31T12:00:00Z.');
}

export function withTimeRange(command: Command): Command {
  return command
    .option('--since <time>', 'from this time: 30m, 2h or 7d ago, a day in UTC, or RFC 3339', time)
    .option('--until <time>', 'before this time', time);
}

/** For a subcommand whose action calls `Context.keyed`. */
export function idempotencyKeyOption(): Option {
  return new Option('--idempotency-key <key>', 'for a day, running it again with this key only shows the first answer');
}

export function withDryRun(command: Command): Command {
  return command
    .option('--dry-run', 'only count')
    .option('--as-of <time>', 'touch only what the dry run that printed this time counted');
}

/** A subcommand whose action calls `Context.list`. */
export function addList(group: Command, description: string, name = 'list'): Command {
  return group
    .command(name)
    .description(description)
    .option('--limit <count>', 'how many to show (default: 50)', between(1, 1e9))
    .option('--all', 'show all of them')
    .option('--cursor <cursor>', 'go on where an earlier list ended');
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((line) => `  surehook ${line}`).join('\n')}`);
}

/** Commander would keep the last value, and so silently drop a filter or an id. Lists and headers gather theirs. */
export function refuseRepeatedFlags(command: Command): void {
  for (const option of command.options.filter(({ required }) => required)) {
    let count = 0;
    command.on(`option:${option.name()}`, () => {
      const gathers =
        Array.isArray(command.getOptionValue(option.attributeName())) || /^(event-)?header$/.test(option.name());
      if (++count > 1 && !gathers) command.error(`error: option '${option.flags}' takes one value. Give it once.`);
    });
  }
  command.commands.forEach(refuseRepeatedFlags);
}
