/** Says what is wrong if `options` has a name outside `known`. Passed over, a typo would silently mean the default. */
export function unknownOption(options: object, known: string[]): { name: string; message: string } | undefined {
  const name = Object.keys(options).find((each) => !known.includes(each));
  return name === undefined ? undefined : { name, message: `is not an option here. Allowed: ${known.join(', ')}.` };
}

export function checkOptionNames(options: object, known: string[]): void {
  const unknown = unknownOption(options, known);
  if (unknown) throw new TypeError(`${unknown.name} ${unknown.message}`);
}
