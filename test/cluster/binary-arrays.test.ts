import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bigints, ints, texts } from '../../src/storage/postgres/binary-arrays.js';
import { STORES } from '../support/node.js';
import { createDatabase, query } from '../support/postgres.js';

const listOf = <T>(value: fc.Arbitrary<T>) => fc.array(fc.option(value));

test.skipIf(!STORES.includes('postgres'))('PostgreSQL reads each list as it was given', async () => {
  const url = await createDatabase();
  const text = fc.string({ unit: 'binary' }).map((each) => each.replaceAll('\0', '",\\{NULL}'));
  const long = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }).map(String);
  const lists = fc.sample(fc.tuple(listOf(fc.integer()), listOf(long), listOf(text)), { seed: 1, numRuns: 100 });
  const columns = lists.map((_, i) => `$${3 * i + 1}::int[], $${3 * i + 2}::bigint[]::text[], $${3 * i + 3}::text[]`);
  const given = lists.flatMap(([a, b, c]) => [ints(a), bigints(b), texts(c)]);
  const rows = await query(url, `select * from (values (${columns.join('), (')})) lists`, given);
  const orNull = (list: unknown[]) => (list.some((value) => value !== null) ? list : null);
  expect(rows.map(Object.values)).toEqual(lists.map((each) => each.map(orNull)));
});
