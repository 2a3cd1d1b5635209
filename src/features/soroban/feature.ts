import type * as kinds from '../../common/settings/kinds.js';
import type { Feature } from '../feature.js';
import { addSourceCommands } from './api/commands.js';
import type { Projection, ProjectionTx } from './projection/projection.js';

export type { ChainEvent, Projection, ProjectionTx, Token } from './projection/projection.js';

const settings = ({ objectOrModule }: typeof kinds) => ({
  /** Applies chain events to your tables: the object, or the path of a module. */
  projection: objectOrModule<Projection>(
    ({ apply }) => typeof apply === 'function',
    'an object with a method apply(event, tx)',
  ).optional(),
});

declare module '../../common/settings/settings.js' {
  interface SettingShapes extends ReturnType<typeof settings> {}
}

declare module '../../api/library-extras.js' {
  interface LibraryExtras {
    /** Reads the tables that a projection keeps. It cannot write. */
    readonly projection: ProjectionTx;
  }
}

/** @internal */
export const soroban: Feature = {
  order: 1,
  server: async () => (await import('./soroban.js')).server,
  settings,
  sealedColumns: [
    { table: 'soroban_sources', column: 'rpc_url' },
    { table: 'soroban_sources', column: 'rpc_secrets' },
    { table: 'soroban_rescans', column: 'rpc_url' },
  ],
  commands: { heading: 'Watch Stellar and prices:', add: addSourceCommands },
  doctor: {
    flags: {
      '--rpc <url>': 'also check this Stellar RPC',
      '--contract <id>': 'and read the events of this contract from it',
    },
    examples: ['doctor --rpc https://soroban-testnet.stellar.org'],
    create: async (flags) => (await import('./api/doctor.js')).createDoctor(flags),
  },
  copy: {
    settings: ['projection'],
    createTables: async (settings, tx) => (await import('./soroban.js')).setUpProjection(settings, tx),
  },
  refusals: {
    invalid_rpc_url: [],
    rpc_unreachable: ['failure'],
    rpc_timeout: ['seconds'],
    rpc_asked_to_wait: ['seconds'],
    rpc_http_status: ['status'],
    rpc_url_refused: ['status'],
    rpc_refused: ['said'],
    rpc_bad_answer: [],
    rpc_answer_too_large: [],
    rpc_lagging: ['latest', 'ledger'],
    wrong_network: ['found', 'expected'],
    network_reset: [],
    older_chain: [],
    no_close_times: [],
    no_new_ledger: ['ledger'],
    names_awaited: ['error'],
    needs_projection: [],
    projection_timeout: ['seconds'],
    projection_controls_transaction: [],
    projection_queried_late: [],
    projection_read_only: [],
    source_failed: ['error'],
    invalid_contract_id: [],
    invalid_start_ledger: [],
    invalid_topic: [],
    topic_wildcard: [],
    topic_is_xdr: [],
    invalid_address: [],
    ledger_not_held: ['ledger', 'oldest', 'latest'],
    ledger_not_read: ['max'],
    source_not_projected: [],
    sources_not_paused: ['sources'],
    rescan_ended: [],
    source_needs_reset: [],
    source_just_reset: [],
    same_chain: [],
    too_many_rescans: ['max'],
    source_not_for_wallets: [],
    not_with_wallets_only: [],
    too_many_wallets: ['max'],
    wallet_repeated: [],
    secret_key_given: [],
  },
};
