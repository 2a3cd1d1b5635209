import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const SLOW = /\/test\/(simulation|chaos|brokers|cluster|queues|docs|dashboard|cli)\//;

/** On a fresh clone vitest takes a small file for a quick one, and would end on one that runs alone for a minute. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (SLOW.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}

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
