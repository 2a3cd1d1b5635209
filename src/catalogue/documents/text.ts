// A document as text, in JSON or YAML, with every number as it was written.
import { isUtf8 } from 'node:buffer';
import {
  type Alias,
  type Document,
  isAlias,
  isScalar,
  LineCounter,
  type Node,
  parseDocument,
  type ScalarTag,
  stringify,
  visit,
  YAMLError,
  YAMLParseError,
} from 'yaml';
import { invalid, messageOf } from '../../common/errors.js';
import { repeatedField } from '../../common/json/document.js';
import { isJson } from '../../common/json/raw-json.js';
import { Byte, eachChild, skipSpace, skipValue } from '../../common/json/scanner.js';
import { MAX_DOCUMENT_BYTES, MAX_EVENT_DEPTH } from '../../common/limits.js';
import { type ExactNumbers, isStandIn } from '../schemas/numbers.js';
import { placeOf } from '../schemas/subschemas.js';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
/** Leaves room for the levels above an example. */
const MAX_DEPTH = MAX_EVENT_DEPTH + 16;

export function badDocument(path: string[], message: string): Error {
  return invalid(placeOf(path) || 'body', 'invalid_document', message);
}

function checkDepth(path: string[]): void {
  if (path.length > MAX_DEPTH)
    throw badDocument(path.slice(0, 12), 'is nested too deep, or has an alias of itself. For that, use $ref.');
}

/** A few aliases can stand for an endless or an enormous value. */
function checkExtent(document: unknown): void {
  const path: string[] = [];
  let size = 0;
  const walk = (value: unknown): void => {
    size += 1 + (path.at(-1)?.length ?? 0) + (typeof value === 'string' ? value.length : 0);
    if (size > 2 * MAX_DOCUMENT_BYTES) throw badDocument([], 'is too large once its aliases are written out');
    checkDepth(path);
    if (typeof value === 'number' && !Number.isFinite(value)) throw badDocument(path, 'is no number that JSON has');
    if (typeof value !== 'object' || value === null) return;
    for (const [name, member] of Object.entries(value)) {
      path.push(name);
      walk(member);
      path.pop();
    }
  };
  walk(document);
}

/** `JSON.parse` would keep the last of them without a word. The JSON must be valid. */
export function refuseRepeatedKeys(json: string, root: string[] = []): void {
  const bytes = Buffer.from(json);
  const path = [...root];
  const walk = (at: number): number => {
    if (bytes[at] !== Byte.openObject && bytes[at] !== Byte.openArray) return skipValue(bytes, at, 0);
    checkDepth(path);
    const names = bytes[at] === Byte.openObject ? new Set<string>() : undefined;
    return eachChild(bytes, at, (name, valueAt) => {
      path.push(name);
      if (names?.has(name)) throw repeatedField(placeOf(path));
      names?.add(name);
      const end = walk(valueAt);
      path.pop();
      return end;
    });
  };
  walk(skipSpace(bytes, 0));
}

/** The parser's own check compares each key with all before it. */
function refuseRepeatedYamlKeys(document: Document, lines: LineCounter): void {
  visit(document, {
    Map(_, { items }) {
      const names = new Set<string>();
      for (const { key } of items) {
        // A merge, `<<`, may come more than once.
        if (!isScalar(key) || typeof key.value === 'symbol') continue;
        if (names.size < names.add(String(key.value)).size) continue;
        const [start = 0, end = 0] = key.range ?? [];
        const at = lines.linePos(start);
        const message = `Map keys must be unique at line ${at.line}, column ${at.col}`;
        throw Object.assign(new YAMLParseError([start, end], 'DUPLICATE_KEY', message), { linePos: [at] });
      }
    },
  });
}

/** Left alone, each alias would look for its anchor among all anchors and aliases before it. */
function linkAliases(document: Document): void {
  const anchored = new Map<string, Node>();
  visit(document, {
    Node(_, node) {
      if (!isAlias(node)) return void (node.anchor && anchored.set(node.anchor, node));
      const aliasResolveCache = [anchored.get(node.source) ?? node];
      const resolve = node.resolve.bind(node);
      node.resolve = (whole, context): ReturnType<Alias['resolve']> =>
        resolve(whole, context && { ...context, aliasResolveCache });
    },
  });
}

function parseYaml(text: string, numbers: ExactNumbers): unknown {
  const lineCounter = new LineCounter();
  const options = { merge: true, logLevel: 'error', uniqueKeys: false, lineCounter } as const;
  const document = parseDocument(text.replace(/\r(?!\n)/g, '\n'), options);
  const [error] = document.errors;
  if (error?.code === 'MULTIPLE_DOCS') throw new Error('it holds several documents');
  if (error) throw error;
  const isMeantAsJson = /^\s*(\{|\/[/*])/.test(text);
  visit(document, {
    Scalar(place, node) {
      // YAML would take the comment as part of the next key, and so lose that member.
      if (isMeantAsJson && node.type === 'PLAIN' && /(^|\s)\/[/*]/.test(node.source ?? ''))
        throw new Error(`JSON has no comments. Remove the one in: ${node.source}`);
      if (typeof node.value !== 'number') return;
      const { source = '' } = node;
      if (place === 'key') node.value = source;
      else if (JSON_NUMBER.test(source)) node.value = numbers.read(source);
    },
  });
  refuseRepeatedYamlKeys(document, lineCounter);
  linkAliases(document);
  // Its own count of aliases refuses ordinary documents.
  return document.toJS({ maxAliasCount: -1 });
}

export function parseText(bytes: Uint8Array, numbers: ExactNumbers): unknown {
  if (!isUtf8(bytes)) throw invalid('body', 'invalid_utf8', 'is not valid UTF-8. Save the document as UTF-8.');
  const text = new TextDecoder().decode(bytes);
  const isInJson = isJson(text);
  let document: unknown;
  try {
    document = isInJson ? numbers.parse(text) : parseYaml(text, numbers);
  } catch (error) {
    const [cause = ''] = messageOf(error).split(/:?\n/);
    const message = `is neither JSON nor YAML: ${placeOf([cause])}`;
    const line = error instanceof YAMLError ? error.linePos?.[0].line : undefined;
    throw line ? invalid('body', 'document_syntax', message, { line }) : badDocument([], message);
  }
  checkExtent(document);
  if (isInJson) refuseRepeatedKeys(text);
  return document;
}

/** YAML forbids these as they are, or its version 1.1 takes them for line breaks. The library does not escape them. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/;

const escapedText: ScalarTag = {
  tag: 'tag:yaml.org,2002:str',
  default: true,
  test: UNPRINTABLE,
  identify: (value) => typeof value === 'string' && UNPRINTABLE.test(value),
  resolve: (text) => text,
  stringify: ({ value }) =>
    JSON.stringify(value).replace(
      new RegExp(UNPRINTABLE, 'g'),
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    ),
};

export function yamlOf(document: unknown, numbers: ExactNumbers): string {
  const standIns: ScalarTag = {
    tag: 'tag:yaml.org,2002:float',
    default: true,
    test: JSON_NUMBER,
    identify: (value) => typeof value === 'number' && isStandIn(value),
    resolve: (text) => numbers.read(text),
    stringify: ({ value }) => numbers.textOf(value as number),
  };
  // Many readers still take an unquoted `no` for false.
  const options = { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 };
  return stringify(document, { ...options, customTags: (tags) => [standIns, escapedText, ...tags] });
}
