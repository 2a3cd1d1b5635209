import type { Migration } from './migration.js';

export type SorobanTables = Record<never, never>;

export const soroban: Migration = { name: 'soroban', tables: [], up: () => [] };
