import type { Migration } from './migration.js';

export type RollupTables = Record<never, never>;

export const rollups: Migration = { name: 'rollups', tables: [], up: () => [] };
