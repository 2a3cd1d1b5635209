export const maintenanceOperations = {};
