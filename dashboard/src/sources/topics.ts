import type { Source } from '../api/types.js';

/** A quoted topic, or one without a separator in it. */
const TOPIC = /"(?:[^"\\]|\\.)*"|[^\s,;]+/g;

function parseTopic(text: string): string {
  try {
    return text.startsWith('"') ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

/** A line for each pattern. A source compares topics as text, so a number need not come back as one. */
export function topicLines(patterns: Source['topics']): string[] {
  const topicText = (topic: string): string => (/[\s,;"]/.test(topic) ? JSON.stringify(topic) : topic);
  return patterns.map((pattern) => pattern.map(String).map(topicText).join(' '));
}

export function parseTopics(text: string): string[][] {
  const patterns = text.split('\n').map((line) => (line.match(TOPIC) ?? []).map(parseTopic));
  return patterns.filter((pattern) => pattern.length > 0);
}
