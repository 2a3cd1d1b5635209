import { z } from 'zod';
import { HOUR, MINUTE } from '../../common/clock.js';
import { invalid, notFound, problem } from '../../common/errors.js';
import { addProblem } from '../../common/validation.js';
import { isReceipt, type PullReceipt, parseReceipt } from '../../delivery/pull/leases.js';
import { notPullEndpoint } from '../../delivery/pull/round.js';
import { readSettings } from '../../endpoints/endpoint.js';
import { keeping } from '../../storage/sql/database.js';
import { answering, type Call, operation } from '../operation.js';
import { noInput } from '../paging.js';
import { byEndpoint, endpointKey } from '../scope.js';

const MOST_MESSAGES = 1000;

const NO_RECEIPT = problem('invalid_receipt', 'must be a receipt as a pull gave it, such as rcp_…');

// One check of the whole list costs a fraction of one for each.
const receiptsSchema = z
  .array(z.string())
  .max(MOST_MESSAGES)
  .superRefine((texts, context) => {
    texts.forEach((text, at) => {
      if (!isReceipt(text)) addProblem(context, [String(at)], NO_RECEIPT);
    });
  });

const messageSchema = z
  .object({
    receipt: z.string().describe('For acknowledging it. Each lease has its own.'),
    headers: z.record(z.string(), z.string()).describe('Those that a request would have, with the signature.'),
    body: z.string(),
  })
  .meta({ id: 'PulledMessage' });

/** A pull token is stored under its endpoint's key. */
function byPullToken(call: Call<unknown>, tenant: string): void | Promise<void> {
  if (call.caller.role !== 'pull') return byEndpoint(call, tenant);
  if (call.caller.credential !== endpointKey(call)) throw notFound('endpoint');
}

const CONSUMING = { method: 'POST', permission: 'pull', confine: byPullToken, audit: false } as const;

export const pullOperations = {
  'endpoints.pull': operation({
    ...CONSUMING,
    path: '/webhooks/endpoints/:id/pull',
    summary: "Lease a pull endpoint's next deliveries",
    description:
      'No two callers hold one delivery. One that is not acknowledged within its lease is a failed attempt. ' +
      'An answer ends at 2 MiB of payloads.',
    input: z.strictObject({
      max: z.int().min(1).max(MOST_MESSAGES).default(100),
      wait_ms: z.int().min(0).max(MINUTE).default(0).describe('How long to wait for the first.'),
      lease_ms: z.int().min(100).max(HOUR).optional().describe("The endpoint's `timeout_ms` unless given."),
    }),
    output: z.object({ data: z.array(messageSchema) }),
    async run(call) {
      const { services, caller, input, waiter } = call;
      const ask = { max: input.max, waitMs: input.wait_ms, leaseMs: input.lease_ms };
      return { data: await services.pulls.pull(endpointKey(call), caller.tenant, ask, waiter) };
    },
  }),

  'endpoints.ack': operation({
    ...CONSUMING,
    path: '/webhooks/endpoints/:id/ack',
    summary: 'Report what became of pulled deliveries',
    description: 'It may be repeated: a receipt counts once.',
    input: z.strictObject({
      receipts: receiptsSchema.default([]).describe('These are delivered.'),
      failed: receiptsSchema.default([]).describe('These are failed attempts, and are retried on the schedule.'),
    }),
    output: z.object({
      expired: z.array(z.string()).describe('Those of `receipts` that came too late, and are not delivered.'),
    }),
    async run(call) {
      const { receipts, failed } = call.input;
      const succeeded = new Set(receipts);
      const twice = failed.findIndex((receipt) => succeeded.has(receipt));
      if (twice >= 0) throw invalid(`failed.${twice}`, 'conflicts_with', 'is also in receipts', { other: 'receipts' });
      const parse = (text: string): PullReceipt => parseReceipt(text) as PullReceipt;
      const ack = { done: receipts.map(parse), failed: failed.map(parse) };
      const late = await call.services.pulls.acknowledge(endpointKey(call), call.caller.tenant, ack);
      return { expired: receipts.filter((_, at) => late.has(ack.done[at] as PullReceipt)) };
    },
  }),

  'endpoints.rotatePullToken': operation({
    method: 'POST',
    path: '/webhooks/endpoints/:id/rotate-pull-token',
    summary: "Replace a pull endpoint's token",
    description: 'The old one stops working within a second. Leases stay, and the new token can acknowledge them.',
    permission: 'manage',
    confine: byEndpoint,
    input: noInput,
    output: z.object({ pull_token: z.string() }),
    run(call) {
      const { platform, registry, access } = call.services;
      return answering(
        call,
        (pull_token: string) => ({ pull_token }),
        (keep) =>
          platform.database.transaction(
            keeping(keep, async (tx) => {
              const row = await registry.get(endpointKey(call), tx);
              if (readSettings(row.settings).destination?.type !== 'pull') throw notPullEndpoint();
              return access.replacePullToken(tx, row);
            }),
          ),
      );
    },
  }),
};
