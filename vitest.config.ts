import { defineConfig } from 'vitest/config';
import { SlowFirst } from './test/support/slow-first.js';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    pool: 'forks',
    // Loading the server anew for each file would take a fifth of the run. So a test restores what it stubs.
    isolate: false,
    maxWorkers: 4,
    sequence: { sequencer: SlowFirst },
    // With this set, every process that a test starts would parse all of Node's root certificates. No test needs one.
    env: { NODE_EXTRA_CA_CERTS: '' },
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
