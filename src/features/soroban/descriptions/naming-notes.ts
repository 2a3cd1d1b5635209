import { hash } from 'node:crypto';
import type { NamedType } from '../../../catalogue/description.js';
import { nameIn, typeFor } from '../decoding/event-type.js';
import type { SourceRun } from '../reading/source-run.js';
import type { RawEvent } from '../rpc/get-events.js';
import { updateSource } from '../store/source-store.js';
import { catalogueEntries } from './catalogue-entries.js';
import type { Description } from './description.js';
import type { Descriptions } from './descriptions.js';
import { type Naming, namingOf } from './naming.js';

const MOST_CATALOGUED = 200;
const MOST_SHARED = 20;
const TYPES_SHOWN = 3;
/** A pool is often a token as well, which says nothing of how it names its own events. */
const TOKEN_TOPICS = ['transfer', 'mint', 'burn', 'clawback', 'approve'];

/** Keeps a source's `naming` true as it follows the chain, and offers described events to the catalogue. */
export class NamingNotes {
  private readonly naming: Naming;
  private stored: string;
  private readonly tokenTopics: Set<unknown>;
  /** Contracts for which `type_topics` is not worth suggesting. */
  private readonly passedOver = new Set<string>();
  /** Each contract with the second topics that it has had, which need no decoding again. */
  private readonly seconds = new Set<string>();
  private learned: { from: Descriptions; revision: number } | undefined;
  private isLearning = false;
  private hasNews = false;
  private knowsAll = false;

  constructor(private readonly run: SourceRun) {
    this.naming = namingOf(run.source);
    this.stored = JSON.stringify(this.naming);
    this.tokenTopics = new Set(TOKEN_TOPICS.map((symbol) => run.xdr.encode('ScVal', { symbol })));
    const followed = Object.entries(this.naming.shared).filter(([id]) => run.settings.contract_ids.includes(id));
    this.naming.shared = Object.fromEntries(followed);
  }

  /** Call it after each stretch that has moved the source. */
  take(events: RawEvent[], descriptions: Descriptions): void {
    const { contract_ids, type_topics } = this.run.settings;
    if (contract_ids.length > 0 && type_topics.join() === '0') for (const event of events) this.observe(event);
    const { revision } = descriptions;
    if (!this.isLearning && (this.learned?.from !== descriptions || this.learned.revision !== revision)) {
      this.isLearning = true;
      // Beside the reading, which waits only for the contracts whose events it has.
      void descriptions.learn(contract_ids).then((isComplete) => {
        this.isLearning = false;
        if (isComplete) this.learned = { from: descriptions, revision };
        this.knowsAll = isComplete;
        this.hasNews = true;
      });
    }
  }

  /** Stores what has become known meanwhile. */
  async save(descriptions: Descriptions): Promise<void> {
    if (this.hasNews) {
      await this.takeNews(descriptions).catch((error) => {
        this.hasNews = true;
        throw error;
      });
    }
    const naming = JSON.stringify({ ...this.naming, failure: descriptions.failure });
    if (naming !== this.stored) await this.run.transaction((tx, { key }) => updateSource(tx, key, { naming }));
    this.stored = naming;
  }

  private async takeNews(descriptions: Descriptions): Promise<void> {
    const { contract_ids, type_topics } = this.run.settings;
    this.hasNews = false;
    const marks = new Set(this.naming.catalogued);
    let described = 0;
    for (const contract of contract_ids) {
      const executable = descriptions.latestOf(contract);
      const description = descriptions.describedBy(executable);
      if (!description) continue;
      described++;
      const mark = hash('sha256', `${executable} ${type_topics}`, 'base64').slice(0, 12);
      if (!marks.has(mark)) await this.offer(description, contract);
      marks.add(mark);
    }
    // A description that cannot be fetched just now still counts.
    if (!this.knowsAll) described = Math.min(Math.max(described, this.naming.described), contract_ids.length);
    Object.assign(this.naming, { described, catalogued: [...marks].slice(-MOST_CATALOGUED) });
  }

  private async offer(description: Description, contract: string): Promise<void> {
    const { parts, xdr, source, settings } = this.run;
    const origin = { xdr, own: parts.catalogue.own, source, type_topics: settings.type_topics, contract };
    const types: NamedType[] = [];
    for (const type of catalogueEntries(description, origin)) {
      types.push(type);
      await parts.platform.pacer.next();
    }
    await parts.catalogue.addMissing(types);
  }

  private observe({ contractId, type, topic }: RawEvent): void {
    if (this.passedOver.has(contractId) || type === 'system') return;
    const [first, second] = Array.isArray(topic) ? topic : [];
    if (this.tokenTopics.has(first)) return;
    const { shared } = this.naming;
    const before = shared[contractId];
    const isAlike = before === undefined ? Object.keys(shared).length < MOST_SHARED : before?.first === first;
    if (isAlike && before && (before.types.length === TYPES_SHOWN || this.seconds.has(contractId + second))) return;
    const names = isAlike ? [first, second].map((base64) => this.nameOf(base64)) : [];
    if (names[0] !== undefined && names[1] !== undefined) {
      shared[contractId] = { first, types: [...new Set([...(before?.types ?? []), typeFor(names)])] };
      this.seconds.add(contractId + second);
      return;
    }
    if (before) shared[contractId] = null;
    this.passedOver.add(contractId);
  }

  private nameOf(base64: string): string | undefined {
    try {
      return nameIn(this.run.xdr.decode(base64));
    } catch {
      return undefined;
    }
  }
}
