/** Aborts at SIGINT or SIGTERM. A second signal changes nothing, because npm passes the terminal's on once more. */
export function interruption(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort());
  return stop.signal;
}
