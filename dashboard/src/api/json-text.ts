// Works on JSON as text. Parsing a payload would round its numbers, reorder its keys and drop its spacing.

/** A string, which may be cut off; a number or word; or a punctuation mark. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|[^\s"{}[\],:]+|[{}[\],:]/g;
const DEEPEST_INDENT = 20;

export function tokensOf(json: string): IterableIterator<RegExpExecArray> {
  return json.matchAll(TOKEN);
}

function depthChange(token: string): number {
  if (token === '{' || token === '[') return 1;
  return token === '}' || token === ']' ? -1 : 0;
}

/** Parses an answer of the API, but gives its `data` as the text that it is. */
export function parseKeepingData<T>(json: string): T {
  let depth = 0;
  let previous = '';
  let start: number | undefined;
  for (const { 0: token, index } of tokensOf(json)) {
    if (depth === 1 && start !== undefined && (token === ',' || token === '}')) {
      return { ...JSON.parse(`${json.slice(0, start)}null${json.slice(index)}`), data: json.slice(start, index) };
    }
    if (depth === 1 && token === ':' && previous === '"data"') start = index + 1;
    depth += depthChange(token);
    previous = token;
  }
  return JSON.parse(json);
}

/** Changes only the space between tokens. */
export function indent(json: string): string {
  let depth = 0;
  let wasOpener = false;
  let text = '';
  const newLine = (): string => `\n${'  '.repeat(Math.min(depth, DEEPEST_INDENT))}`;
  for (const [token] of tokensOf(json)) {
    const change = depthChange(token);
    if (change < 0) depth--;
    if (wasOpener !== change < 0) text += newLine();
    if (change > 0) depth++;
    text += token === ',' ? `,${newLine()}` : token === ':' ? ': ' : token;
    wasOpener = change > 0;
  }
  return text;
}
