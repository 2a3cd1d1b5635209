import { type Api, withCoreApi } from './api/operations/index.js';
import type { Services } from './api/services.js';
import { OperationalWebhooks } from './api/svix/operational-webhooks.js';
import { Access } from './auth/access.js';
import { Catalogue } from './catalogue/catalogue.js';
import { Broadcast } from './cluster/broadcast.js';
import { httpUrl, localUrl } from './common/addresses.js';
import { type Clock, type Random, SECOND, systemClock } from './common/clock.js';
import { socketLimits } from './common/flow/descriptors.js';
import { LoopPacer } from './common/flow/loop-pacer.js';
import { createLogger, type Logger } from './common/logger.js';
import { apiKeyOf, cipherOf, type Settings } from './common/settings/settings.js';
import { createCore } from './delivery/core.js';
import { Bulk } from './delivery/recovery/bulk.js';
import { type Network, systemNetwork } from './destinations/network/network.js';
import { adoptEncryptionKeys } from './endpoints/key-rotation.js';
import type { FeatureServer, RunningFeature } from './features/feature.js';
import { FEATURE_SEALED_COLUMNS, loadServers } from './features/index.js';
import type { HttpServer } from './http/server.js';
import { Ops } from './ops/ops.js';
import { createPlatform, type Platform } from './runtime/platform.js';
import { Timekeeper } from './runtime/timekeeper.js';
import { startTracing } from './runtime/tracing.js';
import { readMeta } from './storage/meta-store.js';
import { migrate } from './storage/migrations/migrate.js';
import { openDatabase } from './storage/open.js';
import type { Database } from './storage/sql/database.js';
import { withCoreColumns } from './storage/upkeep/sealed-store.js';
import { Applications } from './tenants/applications.js';
import { Profiles } from './tenants/profiles.js';
import { Tenants } from './tenants/tenants.js';

const GRACE_MS = 20 * SECOND;
/** These go on until the last request has been settled. */
const LAST_JOBS = ['heartbeat', 'delivery', 'clock', 'broadcast'];

export interface EngineOptions {
  settings: Settings;
  /** Whether to serve HTTP. */
  listen: boolean;
  /** Whether to heed OpenTelemetry's variables. */
  tracing?: boolean;
  log?: Logger;
  clock?: Clock;
  random?: Random;
  network?: Network;
  /** For the services that features ask, whose addresses only the operator gives. */
  fetch?: typeof fetch;
  /** In place of the store that the settings name. The engine closes it. */
  database?: Database;
  /** How many files it may have open. By default, the limit of the process. */
  descriptors?: number;
}

/** One node: builds the parts, and starts and stops them in order. */
export class Engine {
  readonly services: Services;
  readonly api: Api;
  /** Where it listens, if it does. */
  url: string | undefined;
  private readonly broadcast: Broadcast;
  readonly features: RunningFeature[] = [];
  private server: HttpServer | undefined;
  private stopped: Promise<void> | undefined;

  static async start(options: EngineOptions): Promise<Engine> {
    const { settings, clock = systemClock, random = Math.random, fetch = globalThis.fetch } = options;
    const log = options.log ?? (await createLogger(settings.logLevel));
    const pacer = new LoopPacer(clock);
    const database = options.database ?? (await openDatabase(settings, log, pacer, clock));
    let engine: Engine | undefined;
    try {
      // Without a port there is nobody to show a key.
      const apiKey = options.listen ? apiKeyOf(settings) : undefined;
      const cipher = cipherOf(settings);
      const applied = await migrate(database);
      if (applied.length > 0) log.info({ migrations: applied }, 'migrated the database');
      const tracer = options.tracing ? await startTracing(log, clock) : undefined;
      const sockets = socketLimits(options.descriptors);
      engine = new Engine(
        await createPlatform({ settings, log, clock, random, fetch, sockets, cipher, database, pacer, tracer }),
        options.network ?? systemNetwork(clock),
        apiKey,
        await loadServers(),
      );
      await engine.begin(options.listen);
      return engine;
    } catch (error) {
      await (engine ? engine.stop() : database.close());
      throw error;
    }
  }

  private constructor(platform: Platform, network: Network, apiKey: string | undefined, servers: FeatureServer[]) {
    const core = createCore(platform, network);
    const access = new Access(platform, apiKey);
    this.broadcast = new Broadcast(platform);
    this.api = withCoreApi(servers);
    const ops = new Ops(core, this.broadcast, Object.keys(this.api.healthLists));
    ops.retention.include((tx) => access.answers.sweep(tx));
    const profiles = new Profiles(core, () => ops.rollups.byTenant.catchUp());
    const webhooks = new OperationalWebhooks(core);
    core.registry.onChange = (...change) => webhooks.endpointChanged(...change);
    ops.rollups.onNotable = (...attempts) => webhooks.attemptsMade(...attempts);
    const applications = new Applications(platform, core.registry, profiles, (...erased) =>
      webhooks.applicationErased(...erased),
    );
    this.services = {
      ...core,
      access,
      ops,
      bulk: new Bulk(core),
      catalogue: new Catalogue(core, servers),
      tenants: new Tenants(core, access, this.features, profiles, applications),
      applications,
      publicUrl: platform.settings.publicUrl?.replace(/\/+$/, '') ?? '',
    } as Services;
    for (const server of servers) this.add(server);
  }

  private add({ service, create }: FeatureServer): void {
    const { ops } = this.services;
    const feature = create(this.services);
    this.features.push(feature);
    Object.assign(this.services, { [service]: feature });
    ops.checks.watch(() => feature.report(), feature.topic);
    if (feature.sweep) ops.retention.include(feature.sweep);
  }

  /** Gives what is in flight 20 s to finish. Afterwards nothing of the engine keeps the process alive. */
  stop(): Promise<void> {
    this.stopped ??= this.end();
    return this.stopped;
  }

  private async begin(listen: boolean): Promise<void> {
    const { services } = this;
    const { settings, membership, supervisor, tasks } = services.platform;
    await membership.join();
    membership.reload = () => this.reload();
    supervisor.start(membership);
    await adoptEncryptionKeys(services.platform, withCoreColumns(FEATURE_SEALED_COLUMNS));
    await services.directory.start();
    const movers = this.features.flatMap((feature) => feature.moveBack ?? []);
    const timekeeper = new Timekeeper(services.platform, movers);
    for (const part of [
      timekeeper,
      this.broadcast,
      services.access,
      services.catalogue,
      services.ops,
      ...this.features,
    ])
      await part.start();
    if (listen) {
      const { HttpServer } = await import('./http/server.js');
      this.server = new HttpServer(services, this.api);
      const port = await this.server.listen(settings.host, settings.port);
      this.url = httpUrl(settings.host, port);
      services.publicUrl ||= localUrl(settings.host, port);
    }
    if (settings.role !== 'api') {
      services.lanes.start();
      supervisor.start(tasks);
    }
  }

  private async reload(): Promise<void> {
    const { platform, directory, access } = this.services;
    platform.eventIds.storeTag = (await readMeta(platform.database, 'store_tag')) as string;
    await access.start();
    directory.forget();
    const topics = this.features.flatMap((feature) => feature.topic ?? []);
    for (const topic of ['keys', ...topics, 'tasks'] as const) platform.hints.receive({ topic, keys: [] });
  }

  private async end(): Promise<void> {
    const { platform, lanes, publisher, destinations } = this.services;
    const { membership, supervisor, database, clock, log } = platform;
    const grace = new AbortController();
    const deadline = grace.signal;
    clock.after(GRACE_MS, () => grace.abort()).unref();
    const until = async (isDone: () => boolean): Promise<void> => {
      while (!isDone() && !deadline.aborted) await clock.sleep(5);
    };
    // Unblocks the steps below if the database has gone silent.
    const lastResort = clock.after(GRACE_MS + 2 * SECOND, () => void database.close());
    membership.drain();
    lanes.drain();
    this.services.pulls.stop();
    const jobsStopped = supervisor.stopAll(LAST_JOBS);
    // The server stays up meanwhile, so that a load balancer can see /health/ready fail.
    await until(() => lanes.size === 0);
    await this.server?.close(deadline);
    await jobsStopped;
    await until(() => publisher.group.isIdle);

    lanes.abandonAll();
    publisher.group.close();
    await destinations.close();
    await this.services.catalogue.stop();
    await supervisor.stopAll();
    await membership
      .leave()
      .catch((err: unknown) => log.warn({ err }, 'could not leave the cluster; the lease will run out'));
    clock.cancel(lastResort);
    await Promise.all([database.close(), platform.tracer?.stop()]);
  }
}
