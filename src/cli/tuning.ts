import { createHook } from 'node:async_hooks';
import { setFlagsFromString } from 'node:v8';

/**
 * V8 forgets the shape of `nextTick`'s records if none is alive at a full collection, and from then on builds each
 * one the slow way. Every socket makes several for each request, so one is kept for good.
 */
function keepTickShape(): void {
  const kept: object[] = [];
  const hook = createHook({ init: (_id, _type, _trigger, record) => kept.push(record) }).enable();
  process.nextTick(() => undefined);
  hook.disable();
  process.once('exit', () => kept.pop());
}

/** These affect the whole process, so only `serve` makes them, never the library. */
export function tuneProcess(): void {
  // By default V8 lets the heap grow to four times what is live.
  setFlagsFromString('--heap-growing-percent=60');
  keepTickShape();
}
