function hash(text: string): number {
  let state = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) {
    state = Math.imul(state ^ text.charCodeAt(i), 0x85ebca6b);
    state ^= state >>> 15;
  }
  return state >>> 0;
}

/** Every node picks the same one for a name, and a node that comes or goes moves only its own share. */
export function preferredNode(nodes: readonly string[], name: string): string | undefined {
  if (nodes.length < 2) return nodes[0];
  return nodes.reduce((best, node) => (hash(name + node) > hash(name + best) ? node : best));
}
