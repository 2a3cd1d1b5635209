export const sorobanOperations = {};
