import { MINUTE, SECOND } from '../common/clock.js';
import { conflict, invalid, notFound } from '../common/errors.js';
import { MAX_DOCUMENT_BYTES, MIB } from '../common/limits.js';
import { eventTypeProblem, SVIX_SYSTEM_TENANT } from '../common/names.js';
import type { Core } from '../delivery/core.js';
import * as store from '../storage/catalogue-store.js';
import { requireOfNodes } from '../storage/requirements.js';
import { type Keep, keeping, type Session, type Transaction } from '../storage/sql/database.js';
import type { DescribedTypeRow } from '../storage/sql/schema.js';
import {
  checkFields,
  type Description,
  descriptionOf,
  documentTooLarge,
  MAX_CATALOGUE_BYTES,
  MAX_TYPES,
  type NamedType,
  rowOf,
  type Summary,
  sizeOf,
  summaryOf,
  type TypeFields,
} from './description.js';
import { EventGate } from './gate.js';
import { CORE_TYPES, type OwnType, OwnTypes } from './own-types.js';
import { Thread } from './thread.js';
import { isHiddenFrom, type Reader } from './type-attributes.js';
import { TypeRules } from './type-rules.js';

declare module '../cluster/hints.js' {
  interface Topics {
    catalogue: 'an event type was described, or its description removed';
  }
}

/** The names of the types that a change was about. */
export type Changes = Record<'created' | 'updated' | 'unchanged', string[]>;

export interface ImportOptions {
  /** Overrules the document, and what is stored. */
  validate?: boolean;
  dry_run?: boolean;
}

/** A hint may be lost. */
const POLL_MS = SECOND / 2;

const SCHEMA_LIMITS = {
  timeoutMs: 20 * SECOND,
  tooMuch: () => invalid('schema', 'schema_too_costly', 'takes too long to check. Simplify it.'),
};

const DOCUMENT_LIMITS = {
  timeoutMs: MINUTE,
  tooMuch: () =>
    documentTooLarge('takes over a minute or 1 GiB to work through. Use JSON, or split it.', MAX_DOCUMENT_BYTES),
};

export interface SaveOptions {
  keep?: Keep<Description>;
  /** Runs in the change's transaction, and may refuse it. */
  expect?(stored: Summary | undefined): void;
}

/** What event types mean, and what their data must look like. Every change to it goes through here. */
export class Catalogue {
  readonly own: OwnTypes;
  private readonly rules: TypeRules;
  /** For the gate, so that publishing never waits for an import. */
  private readonly publishersThread: Thread;
  private readonly editorsThread: Thread;

  constructor(
    private readonly core: Core,
    features: { eventTypes?: OwnType[] }[],
  ) {
    this.own = new OwnTypes([...CORE_TYPES, ...features.flatMap((feature) => feature.eventTypes ?? [])]);
    const { platform, publisher, registry } = core;
    this.publishersThread = new Thread(platform.clock);
    this.editorsThread = new Thread(platform.clock);
    const obey = (): void => {
      publisher.gate = this.rules.areEnforced ? gate : undefined;
    };
    this.rules = new TypeRules(platform, this.own, obey);
    const gate: EventGate = new EventGate(platform, this.rules, this.publishersThread);
    obey();
    if (platform.settings.strictEventTypes)
      registry.checkSubscription = async (patterns, had, tenant) => {
        // Svix's operational webhooks have types of their own, which its routes check.
        if (tenant !== SVIX_SYSTEM_TENANT) await this.rules.checkSubscription(patterns, had);
      };
  }

  async start(): Promise<void> {
    const { database, hints, supervisor, clock } = this.core.platform;
    await this.rules.refresh();
    hints.on('catalogue', () => void this.refreshIfPossible());
    if (!database.isShared) return;
    const run = async (signal: AbortSignal): Promise<void> => {
      for (await clock.sleep(POLL_MS, signal); !signal.aborted; await clock.sleep(POLL_MS, signal))
        await this.refreshIfPossible();
    };
    supervisor.start({ name: 'catalogue', run });
  }

  async stop(): Promise<void> {
    await Promise.all([this.publishersThread.close(), this.editorsThread.close()]);
  }

  /** A stored description comes before Surehook's own. */
  async find(type: string, session: Session = this.core.platform.database): Promise<Description | undefined> {
    if (eventTypeProblem(type)) return undefined;
    const [row] = await store.findDescribed(session, [type]);
    return row ? descriptionOf(row) : this.own.find(type);
  }

  /** As JSON text. Throws a 400 that names `event_type` if there is none. */
  async exampleOf(type: string, reader: Reader, index = 0): Promise<string> {
    const described = await this.find(type);
    if (!described || isHiddenFrom(reader, described))
      throw invalid('event_type', 'no_example', 'is not a described type, so it has no example.', { type });
    const example = described.examples[index];
    if (example !== undefined) return example;
    const which = index === 0 ? 'no example' : `no example at the index ${index}`;
    throw invalid('event_type', 'no_example', `has ${which}. Describe the type with one.`, { type });
  }

  /** Replaces what was said of the type. */
  async save(type: string, fields: TypeFields, { keep, expect }: SaveOptions = {}): Promise<Description> {
    const given = { ...fields, type };
    checkFields(given);
    if (given.schema !== null) await this.editorsThread.run('checkSchema', [given], SCHEMA_LIMITS);
    return this.change(
      keeping(keep, async (tx) => {
        expect?.((await store.listSummaries(tx, { types: [type] })).map(summaryOf)[0]);
        await this.write(tx, [given]);
        return (await this.find(type, tx)) as Description;
      }),
      type,
    );
  }

  /** For descriptions that no person gave. They replace none, and leave half of the catalogue to people. */
  async addMissing(types: NamedType[]): Promise<void> {
    const usable = types.filter((given) => {
      try {
        checkFields(given);
        return true;
      } catch {
        return false;
      }
    });
    if (usable.length === 0) return;
    await this.change(async (tx) => {
      const stored = await store.listSummaries(tx, { types: usable.map(({ type }) => type) });
      const taken = new Set([...stored.map(({ type }) => type), ...this.own.names()]);
      let { count, bytes } = await store.measureCatalogue(tx);
      const added = usable.filter((given) => {
        if (taken.has(given.type)) return false;
        [count, bytes] = [count + 1, bytes + sizeOf(given)];
        return count <= MAX_TYPES / 2 && bytes <= MAX_CATALOGUE_BYTES / 2;
      });
      await this.compare(tx, added, (rows) => store.upsertDescribed(tx, rows));
    });
  }

  /** Its events and subscriptions stay. */
  remove(type: string): Promise<void> {
    return this.change(async (tx) => {
      if (await store.deleteDescribed(tx, type)) return;
      if (!this.own.has(type)) throw notFound('event type');
      throw conflict('built_in_event_type', 'Surehook itself publishes this type, so its description stays.');
    }, type);
  }

  /** Describes the webhooks of an OpenAPI document, in JSON or YAML. All or nothing. */
  async importDocument(document: Buffer, options: ImportOptions = {}, keep?: Keep<Changes>): Promise<Changes> {
    const { database } = this.core.platform;
    const validated = (await store.listRules(database, 'validated')).map(({ type }) => type);
    const types = await this.editorsThread.run(
      'readDocument',
      [document, validated, options.validate],
      DOCUMENT_LIMITS,
    );
    if (options.dry_run) return this.compare(database, types, async () => undefined);
    return this.change(keeping(keep, (tx) => this.write(tx, types)));
  }

  /** Of the stored descriptions, as an OpenAPI document. */
  async exportDocument(format: 'json' | 'yaml'): Promise<string> {
    const { database, pacer } = this.core.platform;
    const types: Description[] = [];
    for (const run of store.inShortRuns(await store.listSummaries(database, {}))) {
      await pacer.next();
      const rows = await store.findDescribed(
        database,
        run.map(({ type }) => type),
      );
      types.push(...rows.map(descriptionOf));
    }
    return this.editorsThread.run('writeDocument', [types, format], DOCUMENT_LIMITS);
  }

  /** Without the database nothing can be published either, and health says so already. */
  private refreshIfPossible(): Promise<void> {
    return this.rules.refresh().catch(() => undefined);
  }

  /** If it is about one type only, nodes read only that one again. */
  private async change<T>(work: (tx: Transaction) => Promise<T>, onlyType: string | null = null): Promise<T> {
    const { database, keys, hints } = this.core.platform;
    const result = await database.transaction(async (tx) => {
      await store.writeCatalogueVersion(tx, keys.next(), onlyType);
      return work(tx);
    });
    hints.announce('catalogue');
    await this.refreshIfPossible();
    return result;
  }

  /** Gives `take` the rows that differ from what is stored, a few at a time. */
  private async compare(
    session: Session,
    types: NamedType[],
    take: (rows: DescribedTypeRow[]) => Promise<void>,
  ): Promise<Changes> {
    const now = this.core.platform.clock.now();
    const changes: Changes = { created: [], updated: [], unchanged: [] };
    for (const run of store.inShortRuns(types.map((given) => ({ given, size: sizeOf(given) })))) {
      const summaries = await store.listSummaries(session, { types: run.map(({ given }) => given.type) });
      const rows = run.flatMap(({ given }) => {
        const stored = summaries.find(({ type }) => type === given.type);
        const row = rowOf(given, stored, now);
        const change = stored ? (stored.digest === row.digest ? 'unchanged' : 'updated') : 'created';
        changes[change].push(row.type);
        return change === 'unchanged' ? [] : [row];
      });
      await take(rows);
    }
    return changes;
  }

  private async write(tx: Transaction, types: NamedType[]): Promise<Changes> {
    let validates = false;
    const changes = await this.compare(tx, types, (rows) => {
      validates ||= rows.some((row) => row.validate);
      return store.upsertDescribed(tx, rows);
    });
    const { count, bytes } = await store.measureCatalogue(tx);
    if (count > MAX_TYPES || bytes > MAX_CATALOGUE_BYTES) {
      const [max, mib] = [MAX_TYPES, MAX_CATALOGUE_BYTES / MIB];
      throw conflict('catalogue_full', `The catalogue holds ${max} types and ${mib} MiB at most.`, { max, mib });
    }
    // An older node would take events that break the schema.
    if (validates) await requireOfNodes(tx, ['route:validation']);
    return changes;
  }
}
