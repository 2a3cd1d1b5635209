/**
 * As `{ ...first, ...second }`, for what is made often or read often. Node 20 gives each object a hidden class of its
 * own if its literal starts with a spread and then adds fields, which makes it slow to make and every reader slow too.
 */
export function merged<First, Second, Third = unknown>(
  first: First,
  second: Second,
  third?: Third,
): First & Second & Third {
  return Object.assign({}, first, second, third);
}
