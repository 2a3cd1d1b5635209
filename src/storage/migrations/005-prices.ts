import type { Migration } from './migration.js';

export type PriceTables = Record<never, never>;

export const prices: Migration = { name: 'prices', tables: [], up: () => [] };
