import type { Command } from 'commander';
import { isJson } from '../../common/json/raw-json.js';
import type { Fields } from '../context.js';
import { badInput } from '../failure.js';
import { fileText } from '../flags.js';

const ASSIGNMENT = /^([a-z]\w*(?:\.[a-z]\w*)?)=(.*)$/s;
const NOT_TEXT = ['brokers', 'tls', 'envelope', 'delete_after_idle_seconds'];
const STANDARD_INPUT = 0;

export function withDestinationFields(command: Command): Command {
  return command.option(
    '--set <name=value>',
    'a field of the destination, once for each; a value of @file or @- is read, which keeps a secret off the command line',
    // Checked later, since commander's refusal would print the secret.
    (text: string, earlier: string[] = []) => [...earlier, text],
  );
}

/** `@file` and `@-` are read, without what an editor adds around a line. A refusal never quotes the text. */
export function readSecret(flag: string, text: string): string {
  if (!text.startsWith('@')) return text;
  try {
    return fileText(text === '@-' ? STANDARD_INPUT : text.slice(1)).replace(/^\uFEFF|[\r\n]+$/g, '');
  } catch (error) {
    throw badInput(`${flag}: ${(error as Error).message}`);
  }
}

function readValue(name: string, given: string): unknown {
  if (given === '') return undefined;
  const text = readSecret(`--set ${name}`, given);
  if (name === 'brokers' && !/^\[\s*"/.test(text)) return text.trim().split(/[\s,]+/);
  return NOT_TEXT.includes(name) && isJson(text) ? JSON.parse(text) : text;
}

/** `destination` with what `--set` gave. An empty value removes its field. */
export function setFields(destination: Fields, assignments: string[] = []): Fields {
  const fields = { ...destination };
  for (const assignment of assignments) {
    const [, name, text] = ASSIGNMENT.exec(assignment) ?? [];
    if (name === undefined || text === undefined) throw badInput('--set takes name=value, such as region=us-east-1.');
    const [outer, inner] = name.split('.') as [string, string?];
    const value = readValue(name, text);
    fields[outer] = inner ? { ...(typeof fields[outer] === 'object' && fields[outer]), [inner]: value } : value;
  }
  return fields;
}
