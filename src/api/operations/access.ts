export const accessOperations = {};
