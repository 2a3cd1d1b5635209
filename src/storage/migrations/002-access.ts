import type { Migration } from './migration.js';

export type AccessTables = Record<never, never>;

export const access: Migration = { name: 'access', tables: [], up: () => [] };
