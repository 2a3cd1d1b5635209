import { channelsOf, deletionOf, soleEndpointOf } from '../common/attributes.js';
import type { Cipher } from '../common/encryption.js';
import { type SurehookError, unavailable } from '../common/errors.js';
import { endpointId, type Key } from '../common/keys.js';
import { merged } from '../common/merged.js';
import { type Requirement, readRequirements, SERVED } from '../storage/requirements.js';
import type { EndpointRow, EventRow } from '../storage/sql/schema.js';
import type { ClientCertificate, CredentialSecrets } from './credentials.js';
import { DEFAULT_SETTINGS, type EndpointSettings } from './fields.js';
import { compileFilter, type Filter, PayloadReader } from './filter.js';

// From heap measurements. Settings are held both as text and parsed, and a filter is compiled besides.
const BYTES_PER_CHARACTER = 4;
const BYTES_PER_PATTERN = 100;
const BYTES_PER_SET = 250;
const BYTES_PER_CONDITION = 400;
const BYTES_PER_VALUE = 16;

// Those of release 0.1.0. Never add to them.
const FIRST_FORMATS = ['json', 'slack', 'discord'];
const FIRST_SCHEMES = ['standard', 'ed25519', 'hex'];

/** Settings, and what may be shown of the secrets. */
export interface StoredSettings extends EndpointSettings {
  /** Without credentials, and masked if it is a secret. */
  url: string;
  header_names: string[];
  has_basic_auth: boolean;
  public_key: string | null;
  client_certificate?: ClientCertificate | null;
  /** Set while its tenant has a limit. `rate_limit` is then the one in force. */
  tenant_limit?: { tenant: number; own: number | null };
}

export interface EndpointSecrets extends CredentialSecrets {
  url: string;
  /** The value of `authorization`, made from credentials in the URL. */
  basicAuth: string | null;
  headers: Record<string, string>;
  secret: string;
  previous: { secret: string; until: number } | null;
  /** The fields of `destination` that are masked. */
  destination?: Record<string, unknown>;
}

/** For `a.b/c`: `*`, `a.*`, `a.b/*` and itself. */
export function patternsMatching(type: string): string[] {
  const patterns = ['*', type];
  for (let at = 1; at < type.length; at++) {
    const character = type[at];
    if (character === '.' || character === '/' || character === ':') patterns.push(`${type.slice(0, at + 1)}*`);
  }
  return patterns;
}

/**
 * What an older release did not store gets its default, and what a later one stored is kept. Nothing is checked again:
 * it was valid when it was stored.
 */
export function readSettings(json: string): StoredSettings {
  const stored = JSON.parse(json);
  return merged(DEFAULT_SETTINGS, stored, { retry: merged(DEFAULT_SETTINGS.retry, stored.retry) });
}

/** What a node needs, beyond what release 0.1.0 has, to serve an endpoint with these settings. */
export function requirementsOf({
  batch,
  destination,
  event_types,
  auth,
  tls,
  transform,
  format,
  channels,
  signing,
  event_headers,
}: EndpointSettings): Requirement[] {
  const required: Requirement[] = [];
  if (event_types.some((pattern) => /[/:]\*$/.test(pattern))) required.push('route:type_prefixes');
  if (!FIRST_FORMATS.includes(format)) required.push(`send:format.${format}`);
  if (!FIRST_SCHEMES.includes(signing.scheme)) required.push(`send:signing.${signing.scheme}`);
  if ('header_prefix' in signing && signing.header_prefix) required.push('send:signing.header_prefix');
  if (event_headers && Object.keys(event_headers).length > 0) required.push('send:event_headers');
  if (channels) required.push('route:channels');
  if (auth) required.push(`send:auth.${auth.type}`);
  if (tls) required.push('send:tls');
  if (transform) required.push('send:transform');
  if (destination) required.push(`send:destination.${destination.type}`);
  if (batch) required.push('send:batch');
  return required;
}

/** An endpoint as it stood at one version. */
export class Endpoint {
  readonly key: Key;
  readonly tenant: string;
  readonly status: EndpointRow['status'];
  readonly settings: StoredSettings;
  readonly filter: Filter | null;
  /** Its transformation, if that is in use. */
  readonly script: string | null;
  readonly requirements: Requirement[];
  /** False if it needs a later release. This node then neither sends for it nor changes it. */
  readonly isServable: boolean;
  /** False if this node cannot even tell which events it gets. */
  readonly isRoutable: boolean;

  constructor(readonly row: EndpointRow) {
    this.key = row.key;
    this.tenant = row.tenant;
    this.status = row.status;
    this.settings = readSettings(row.settings);
    this.requirements =
      row.status === 'deleted'
        ? []
        : [...new Set([...readRequirements(row.requires), ...requirementsOf(this.settings)])];
    this.isServable = this.requirements.every((name) => SERVED.includes(name));
    this.isRoutable = this.requirements.every((name) => name.startsWith('send:') || SERVED.includes(name));
    this.script = this.settings.transform_enabled ? this.settings.transform : null;
    this.filter = this.settings.filter?.length ? compileFilter(this.settings.filter) : null;
  }

  /** About how much memory it takes, with its places in `Subscribers`. */
  get bytes(): number {
    const { event_types, channels, filter } = this.settings;
    const values = (filter ?? []).reduce((sum, { value }) => sum + (Array.isArray(value) ? value.length : 1), 0);
    const texts =
      BYTES_PER_CHARACTER * this.row.settings.length +
      (this.row.secrets?.length ?? 0) +
      (this.row.metadata?.length ?? 0);
    const compiled = BYTES_PER_CONDITION * (filter?.length ?? 0) + BYTES_PER_VALUE * values;
    const places = channels
      ? BYTES_PER_SET * (event_types.length + channels.length)
      : BYTES_PER_PATTERN * event_types.length;
    return texts + places + compiled;
  }

  /** A 503, since another node may be able to do what was asked. */
  refusal(): SurehookError {
    const requirements = this.requirements.filter((name) => !SERVED.includes(name));
    const message = `The endpoint ${endpointId(this.key)} needs a later release than this node runs (${requirements.join(', ')}).`;
    return unavailable('endpoint_unservable', `${message} Upgrade this node.`, { requirements });
  }

  checkServable(): void {
    if (!this.isServable) throw this.refusal();
  }

  private listensTo(channels: readonly string[] | null): boolean {
    return this.settings.channels?.some((channel) => channels?.includes(channel)) ?? true;
  }

  /** `data` is needed only with a filter. */
  subscribesTo({ type, attributes, data }: Pick<EventRow, 'type' | 'attributes'> & { data?: Buffer }): boolean {
    if (!this.isRoutable) throw this.refusal();
    if ((soleEndpointOf(attributes) ?? this.key) !== this.key) return false;
    if (!patternsMatching(type).some((pattern) => this.settings.event_types.includes(pattern))) return false;
    if (deletionOf(attributes) || !this.listensTo(channelsOf(attributes))) return false;
    return this.filter?.(new PayloadReader(data as Buffer)) ?? true;
  }

  /** Not for a deleted endpoint, which has none. */
  openSecrets(cipher: Cipher): EndpointSecrets {
    return JSON.parse(cipher.open(this.row.secrets as string));
  }
}
