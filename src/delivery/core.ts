import { Destinations } from '../destinations/destinations.js';
import type { AddressGuard } from '../destinations/network/address-guard.js';
import type { Network } from '../destinations/network/network.js';
import { Directory } from '../endpoints/directory.js';
import { Registry } from '../endpoints/registry.js';
import { Publisher } from '../events/publisher.js';
import { Meter } from '../events/tally.js';
import type { Platform } from '../runtime/platform.js';
import type { DeliveryParts } from './lane/lane-context.js';
import { Lanes } from './lanes.js';
import { OwnFailures } from './own-failures.js';
import { Pulls } from './pull/pulls.js';
import { RecentMessages } from './pull/recent-messages.js';
import { DeadLetters } from './recovery/dead-letters.js';
import { Withdrawals } from './recovery/withdrawals.js';
import { TestSends } from './test-sends.js';

/** The parts that publish and deliver. Every other feature is built on these. */
export interface Core extends DeliveryParts {
  guard: AddressGuard;
  lanes: Lanes;
  pulls: Pulls;
  deadLetters: DeadLetters;
  withdrawals: Withdrawals;
  testSends: TestSends;
}

export function createCore(platform: Platform, network: Network): Core {
  const { database, clock } = platform;
  const destinations = new Destinations(platform, network);
  const directory = new Directory(database.control, clock);
  platform.membership.on('lost', () => directory.forget());
  const meter = new Meter(clock);
  const parts = {
    platform,
    directory,
    meter,
    ownFailures: new OwnFailures(clock),
    recentMessages: new RecentMessages(clock),
    registry: new Registry(platform, destinations.guard, directory, destinations.scripts),
    publisher: new Publisher(platform, directory, meter),
    destinations,
  };
  const deadLetters = new DeadLetters(parts);
  const lanes = new Lanes(parts);
  return {
    ...parts,
    guard: destinations.guard,
    lanes,
    pulls: new Pulls(parts, lanes),
    deadLetters,
    withdrawals: new Withdrawals(platform, deadLetters),
    testSends: new TestSends(parts),
  };
}
