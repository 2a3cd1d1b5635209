export const pricesOperations = {};
