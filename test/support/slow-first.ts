import { BaseSequencer, type TestSpecification } from 'vitest/node';

const SLOW = /\/test\/(simulation|chaos|brokers|cluster|queues|docs|dashboard|cli)\//;

/** On a fresh clone vitest takes a small file for a quick one, and would end on one that runs alone for a minute. */
export class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => (SLOW.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}
