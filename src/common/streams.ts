/** All of a stream, or nothing as soon as it proves longer than `maxBytes`. */
export async function readAtMost(
  stream: AsyncIterable<Uint8Array> | Uint8Array[],
  maxBytes: number,
): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
