import { describe, expect, test } from 'vitest';
import {
  connect,
  createTenants,
  expectLinesInOrder,
  idsAt,
  lanesByNode,
  seededDice,
  spawnNodes,
  startPublishers,
  waitUntilNothingIsPending,
} from '../support/cluster.js';
import { spawnNode } from '../support/node.js';
import { createDatabase, query } from '../support/postgres.js';
import { type Received, startReceiver } from '../support/receiver.js';
import { isInstalled } from '../support/servers.js';

const RATE_LIMIT = 8;

function busiestSecond(times: number[]) {
  return Math.max(...times.map((start) => times.filter((at) => at >= start && at < start + 1000).length));
}

describe.runIf(isInstalled('postgres'))('a node that is lost', () => {
  test('after kill -9 its work moves on within 15 s, in order and within each rate limit', async () => {
    const store = { databaseUrl: await createDatabase() };
    const first = await spawnNode(store);
    await expect
      .poll(() => query(store.databaseUrl, "select 1 from surehook.leases where name = 'outbox'"))
      .toHaveLength(1);
    const [{ id: victim }] = await query(store.databaseUrl, 'select id from surehook.nodes');
    const nodes = [first, ...(await spawnNodes(store, 2))];
    const dice = seededDice(9);
    const successes: Received[] = [];
    const receiver = await startReceiver((request) => {
      if (dice(5) === 0) return 500;
      successes.push(request);
      return 200;
    });
    const retry = { base_ms: 20, factor: 1, max_attempts: 50 };
    await createTenants(first, receiver, 30, { ordered: true, rate_limit: RATE_LIMIT, retry, circuit_breaker: false });
    const owned = 'select tenant from surehook.lanes join surehook.endpoints on key = endpoint where node = $1';
    await first.publishMany(30, (n) => ({ tenant: `t${n}`, data: { publisher: -1, n: 0 } }));
    await waitUntilNothingIsPending(first);
    const tenants = (await query(store.databaseUrl, owned, [victim])).map((row) => row.tenant).slice(0, 3);
    const lineOf = (publisher: number) => ({
      tenant: tenants[publisher % tenants.length],
      ordering_key: `${publisher}`,
    });
    const load = startPublishers(nodes, 6, lineOf);
    await load.more(60);

    await first.kill();
    const [{ at: killedAt }] = await query(store.databaseUrl, 'select clock_timestamp() as at');
    await query(store.databaseUrl, "insert into surehook.outbox (tenant, type, data) values ('nobody', 'a', '1')");
    const accepted = await load.stop();
    await expect.poll(async () => (await lanesByNode(store.databaseUrl)).has(victim)).toBe(false);
    expect(Date.now() - killedAt).toBeLessThan(15_000);
    await waitUntilNothingIsPending(nodes[1]);
    await expect.poll(() => nodes[2].all('/events?tenant=nobody')).toHaveLength(1);

    expect(successes.map((request) => request.id)).toEqual(expect.arrayContaining(accepted));
    expectLinesInOrder(successes, 6);
    // A busy machine bunches arrivals, so these are the times of starting: whole seconds as sent, exact ones as logged.
    for (const tenant of tenants) {
      const requests = receiver.requests.filter((request) => request.path === `/${tenant}`);
      const seconds = requests.map((request) => 1000 * Number(request.headers['webhook-timestamp']));
      expect(seconds.at(-1)).toBeGreaterThan(+killedAt + 5000);
      expect(busiestSecond(seconds)).toBeLessThanOrEqual(RATE_LIMIT);
      const deliveries = await nodes[1].all(`/webhooks/deliveries?tenant=${tenant}`);
      const details = await Promise.all(deliveries.map(({ id }) => nodes[1].get(`/webhooks/deliveries/${id}`)));
      const starts = details.flatMap(({ attempts }) => attempts).map((attempt) => Date.parse(attempt.started_at));
      expect(busiestSecond(starts)).toBeLessThanOrEqual(RATE_LIMIT);
    }
  });

  test('frozen past its lease while it leads the outbox, it holds nobody up and overwrites nothing', async () => {
    const store = { databaseUrl: await createDatabase() };
    const frozen = await spawnNode(store);
    const [watcher, locker] = [await connect(store.databaseUrl), await connect(store.databaseUrl)];
    let answerLate = (_status: number) => {};
    const late = new Promise<number>((resolve) => {
      answerLate = resolve;
    });
    const [receiver, held] = [await startReceiver(), await startReceiver(() => late)];
    await createTenants(frozen, receiver, 12);
    await frozen.createEndpoint({ tenant: 'held', url: held.url, timeout_ms: 60_000, retry: { max_attempts: 1 } });
    await frozen.publishMany(10, () => ({ tenant: 'held' }));
    await held.waitFor(10);
    await watcher.query("insert into surehook.outbox (tenant, type, data) values ('small', 'a', '1')");
    await expect.poll(() => frozen.all('/events?tenant=small')).toHaveLength(1);
    const others = await spawnNodes(store, 2);
    const load = startPublishers(others, 4, (_, n) => ({ tenant: `t${n % 12}` }));

    // It is frozen while the database sends it more rows than the sockets can buffer, so its session is not idle.
    await locker.query('begin; lock table surehook.outbox in share mode');
    await locker.query(`insert into surehook.outbox (tenant, type, data)
      select 'large', 'a', to_json(repeat('x', 1000000)) from generate_series(1, 9)`);
    await locker.query('commit; begin; lock table surehook.outbox in share mode');
    const waiting = "select 1 from pg_locks where relation = 'surehook.outbox'::regclass and not granted";
    await expect.poll(async () => (await watcher.query(waiting)).rowCount).toBe(1);
    frozen.child.kill('SIGSTOP');
    await locker.query('commit');

    // The frozen node finds these answers when it wakes: they would make dead letters and disable the endpoint.
    held.respond = () => 200;
    answerLate(410);
    const delivered = await others[0].waitForDeliveries('tenant=held&status=delivered', 10);
    await expect.poll(() => others[0].all('/events?tenant=large')).toHaveLength(9);

    frozen.child.kill('SIGCONT');
    await expect.poll(async () => (await watcher.query('select 1 from surehook.nodes')).rowCount).toBe(3);
    await frozen.publish({ tenant: 't0' });
    const accepted = await load.stop();
    await waitUntilNothingIsPending(frozen);
    expect(await frozen.all('/webhooks/deliveries?tenant=held')).toEqual(delivered);
    expect(await frozen.all('/webhooks/endpoints?tenant=held')).toMatchObject([{ status: 'active' }]);
    expect(await frozen.all('/events?tenant=large')).toHaveLength(9);
    expect(held.requests).toHaveLength(20);
    expect(idsAt(receiver)).toEqual(expect.arrayContaining(accepted));
    expect(others.flatMap((node) => node.logs).filter((line) => line.msg.startsWith('lost the lease'))).toEqual([]);
  });
});
