export const insightsOperations = {};
