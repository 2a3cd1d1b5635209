import { type Recording, startRecording } from '../../chaos/history.js';
import { apply } from '../../chaos/world/projection.mjs';
import { CORE_SETTINGS, checkSettings, type Settings } from '../../src/common/settings/settings.js';
import { ADDRESS_RANGE, Internet } from '../machine/network.js';
import { Node } from '../machine/node.js';
import { QuickDice } from '../machine/quick-dice.js';
import { type Sqlite, Store } from '../machine/store.js';
import type { Wiring } from '../machine/store-link.js';
import { Timeline } from '../machine/timeline.js';
import { Story } from '../story.js';
import { Api } from './api.js';
import { Chain } from './chain.js';
import { Endpoints } from './endpoints.js';

type Role = Settings['role'];
type Health = { status: string; role: Role };

const ALONE: Role[] = ['all'];
const CLUSTERS: Role[][] = [
  ['all', 'all'],
  ['all', 'all'],
  ['api', 'worker'],
  ['all', 'worker'],
  ['all', 'all', 'all'],
  ['api', 'worker', 'worker'],
];
const SETTINGS = { encryptionKey: Buffer.alloc(32).toString('base64'), allowNetworks: ADDRESS_RANGE, allowHttp: true };

/** The machines of one seed, and what is recorded of them. */
export class World {
  readonly time = new Timeline();
  readonly story = new Story(this.time);
  readonly recording: Recording = startRecording();
  readonly surprises: string[] = [];
  readonly dice: QuickDice;
  readonly store: Store;
  readonly wiring: Wiring;
  readonly internet: Internet;
  readonly nodes: Node[];
  readonly api: Api;
  readonly chain: Chain | undefined;
  readonly endpoints: Endpoints;
  /** How many faults are under way that can keep a node from its work, and when the last ended, in time awake. */
  readonly trouble = { count: 0, endedAt: 0 };

  constructor(
    readonly seed: number,
    sqlite: Sqlite,
  ) {
    const { time, story, recording, surprises } = this;
    const dice = this.diceFor('world');
    const roles = dice.chance(0.5) ? ALONE : dice.pick(CLUSTERS);
    const isShared = roles.length > 1;
    const latencyMs = isShared ? dice.pick([0.1, 0.3, 1]) : 0.03;
    const syncMs = dice.pick([0.2, 1, 5]);
    const descriptors = dice.pick([128, 128, 1024, 65_536]);
    this.dice = dice;
    this.store = new Store(sqlite, time, isShared);
    this.wiring = {
      ...{ time, store: this.store, dice: this.diceFor('store'), latencyMs, syncMs },
      ...{ losesHints: false, listeners: new Map(), mishaps: [] },
    };
    this.internet = new Internet(time, this.diceFor('internet'), dice.pick([0.2, 5, 30]));
    this.chain = dice.chance(0.2) ? new Chain(this) : undefined;
    const { wiring, internet } = this;
    const settings = { ...checkSettings(CORE_SETTINGS, SETTINGS), projection: this.chain && { apply } };
    const parts = { wiring, internet, story, descriptors, surprises, exits: recording.exits };
    this.nodes = roles.map(
      (role, n) => new Node(`node${n}`, { ...settings, role }, { ...parts, dice: this.diceFor(`node${n}`) }),
    );
    this.api = new Api(this, this.diceFor('api'));
    this.endpoints = new Endpoints(this);
    story.tell('world', `seed ${seed}`, { roles, latencyMs, syncMs, descriptors });
  }

  diceFor(name: string): QuickDice {
    return new QuickDice(this.seed, name);
  }

  /** What each node that is up and answers within 3 s says of its health. */
  async askHealth(): Promise<Health[]> {
    const { time } = this;
    const answers = this.nodes.map(
      ({ process, settings: { role } }) =>
        new Promise<Health[]>((resolve) => {
          const ops = process?.engine?.services.ops;
          if (!ops || process.state !== 'running') return resolve([]);
          time.schedule(3000, () => resolve([]));
          time.schedule(0, async () => resolve([{ ...(await ops.health()), role }]), process);
        }),
    );
    return (await Promise.all(answers)).flat();
  }
}
