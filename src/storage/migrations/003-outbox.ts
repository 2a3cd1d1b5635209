import type { Migration } from './migration.js';

export type OutboxTables = Record<never, never>;

export const outbox: Migration = { name: 'outbox', tables: [], up: () => [] };
