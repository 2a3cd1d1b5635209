import { z } from 'zod';
import { answering, operation } from '../../../api/operation.js';
import { cursorLike, DELETION, pageFields, pageOf, toPage } from '../../../api/paging.js';
import { keyInPath, OPERATOR_READS, OPERATOR_WRITES } from '../../../api/scope.js';
import { isoTime } from '../../../common/clock.js';
import { parseStrictJson } from '../../../common/json/document.js';
import { MIB } from '../../../common/limits.js';
import { nameSchema, timeOutput, validate } from '../../../common/validation.js';
import { tenantSchema } from '../fields.js';
import { WALLETS_PER_CALL } from './address.js';
import { tenantOf, type WalletRow } from './wallet-store.js';
import type { Additions } from './wallets.js';

const sourceKey = keyInPath('src', 'source');
const address = z.string().trim().describe('An account (`G…`), a muxed account (`M…`) or a contract (`C…`).');
const newWallet = z
  .strictObject({ address, tenant: tenantSchema.nullish().describe('Gets its events. The address unless given.') })
  .meta({ id: 'NewWallet' });
const newWallets = z.strictObject({ wallets: z.array(newWallet).min(1).max(WALLETS_PER_CALL) });
const walletSchema = z
  .object({ address: z.string(), tenant: z.string(), created_at: timeOutput.describe('When it got this tenant.') })
  .meta({ id: 'Wallet' });

function walletView(row: WalletRow): z.output<typeof walletSchema> {
  return { address: row.address, tenant: tenantOf(row), created_at: isoTime(row.added_at) };
}

export const walletOperations = {
  'sources.addWallets': operation({
    ...OPERATOR_WRITES,
    path: '/soroban/sources/:id/wallets',
    summary: 'Watch wallets',
    description: 'All or nothing. Every ledger that is read after the answer counts. Rescan for earlier ones.',
    input: newWallets,
    // A full call with long tenants is more than a usual body may be.
    raw: { maxBytes: 2 * MIB, decode: (body) => validate(newWallets, parseStrictJson(body)) },
    output: z.object({
      added: z.int(),
      moved: z.int().describe('Those that were watched for another tenant until now.'),
      unchanged: z.int(),
      wallets: z.int().describe('How many the source watches now.'),
    }),
    run: (call) =>
      answering(
        call,
        (additions: Additions) => additions,
        (keep) => call.services.soroban.wallets.add(sourceKey(call), call.input.wallets, keep),
      ),
  }),

  'sources.wallets': operation({
    ...OPERATOR_READS,
    path: '/soroban/sources/:id/wallets',
    summary: "List a source's wallets, newest first",
    input: z.strictObject({
      address: address.optional(),
      tenant: nameSchema.optional(),
      limit: pageFields().limit,
      cursor: cursorLike(/^\d{1,15}-[A-Z2-7]{56,69}$/),
    }),
    output: pageOf(walletSchema),
    async run(call) {
      const { cursor, limit, ...filters } = call.input;
      const [place, last] = cursor?.split('-') ?? [];
      const before = last ? { place: Number(place), address: last } : undefined;
      const rows = await call.services.soroban.wallets.list(sourceKey(call), { ...filters, before }, limit + 1);
      const keyed = rows.map((row) => ({ ...row, key: `${row.place}-${row.address}` }));
      return toPage(keyed, limit, walletView);
    },
  }),

  'sources.removeWallet': operation({
    ...OPERATOR_WRITES,
    ...DELETION,
    path: '/soroban/sources/:id/wallets/:address',
    summary: 'Stop watching a wallet',
    description: 'Its events stay, and are not published again if it is added again.',
    run: (call) => call.services.soroban.wallets.remove(sourceKey(call), call.params.address ?? ''),
  }),
};
