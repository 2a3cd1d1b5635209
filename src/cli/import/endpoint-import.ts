import { isDeepStrictEqual } from 'node:util';
import { ApiError, type Client } from '../../client/index.js';
import { DAY, SECOND } from '../../common/clock.js';
import { SIGNING_STYLES } from '../../common/signing/styles.js';
import { headerProblem } from '../../destinations/http/headers.js';
import { MASK } from '../../destinations/secret-mask.js';
import { generateSecret } from '../../destinations/signing.js';
import { counted } from '../output.js';
import type { Outcome, Report, Subject } from './report.js';
import {
  differences,
  type Endpoint,
  endpointSchema,
  type Headers,
  headersSchema,
  importedSchema,
  messageSchema,
  secretSchema,
  transformationSchema,
} from './shapes.js';
import { Refusal, type Source, type SvixApi, unless } from './svix-api.js';

/** Svix's status for a message that has another attempt to come. */
const SENDING = 3;
const MOST_COUNTED = 1000;
/** An endpoint that was never edited has both of its times within this. */
const SAME_MOMENT_MS = 250;

/** The node's side of an import. */
export interface Destination {
  node: SvixApi;
  /** Our own API can pause an endpoint, and change all of it in one step. */
  client: Client;
  report: Report;
  isDryRun: boolean;
  overwrites: boolean;
}

/** One list of endpoints, on both sides. */
export interface EndpointList {
  svix: Source;
  from: string;
  to: string;
  /** Its application's uid or id. Operational endpoints have none. */
  application?: string;
  mayHaveTransformations: boolean;
}

/** What is read of an endpoint beside its fields. For Ed25519, `key` is the public one. */
interface Secrets extends Headers {
  key: string;
}

interface Script {
  transform: string | null;
  transform_enabled: boolean;
}

/** What Svix has, less what cannot be taken. */
interface Original extends Endpoint, Secrets {
  /** Missing where Svix does not say, or the node has refused it. */
  script?: Script;
  /** Of the endpoint or its script. */
  changedAt: number;
  /** Why it must not send yet, whatever is held here. */
  obstacles: string[];
}

const isPublicKey = (key: string): boolean => key.startsWith('whpk_');
const lowerCased = (names: string[]): string[] => names.map((name) => name.toLowerCase());

async function readSecrets(api: Source, path: string): Promise<Secrets> {
  const { key } = await api.get(`${path}/secret`, secretSchema);
  return { key, ...(await api.get(`${path}/headers`, headersSchema)) };
}

async function readOriginal(
  { svix, from, mayHaveTransformations }: EndpointList,
  endpoint: Endpoint,
): Promise<Original> {
  const path = `${from}/${endpoint.id}`;
  const { key, headers, sensitive } = await readSecrets(svix, path);
  const obstacles = Object.entries(headers).flatMap(([name, value]) => {
    const problem = headerProblem(name, value);
    if (problem) delete headers[name];
    return problem ? [`A header was left out: ${problem.message}`] : [];
  });
  const transformation = mayHaveTransformations
    ? await svix.get(`${path}/transformation`, transformationSchema).catch(unless(403, 404, 501))
    : undefined;
  const changedAt = Math.max(Date.parse(endpoint.updatedAt), Date.parse(transformation?.updatedAt ?? '') || 0);
  const original = { ...endpoint, key, headers, sensitive, obstacles, changedAt };
  if (!transformation) return original;
  const { enabled, code, variables } = transformation;
  if (enabled && code === undefined) {
    obstacles.push('It has a transformation, which Svix did not reveal.');
    return original;
  }
  const transform = code?.trim() ? code : null;
  if (enabled && transform && Object.keys(variables).length > 0)
    obstacles.push('Its transformation has variables, which a script here cannot read.');
  return { ...original, script: { transform, transform_enabled: enabled || transform === null } };
}

function refusesScript(error: unknown): boolean {
  const details = error instanceof Refusal || error instanceof ApiError ? error.details : [];
  return details?.some(({ field }) => field === 'transform') ?? false;
}

function withoutScript({ script, obstacles, ...original }: Original): Original {
  const lack = script?.transform_enabled ? ['Its transformation cannot be loaded here, and was not copied.'] : [];
  return { ...original, obstacles: [...obstacles, ...lack] };
}

/** Why its receiver would refuse what this node sends. */
function reasonsToPause({ key, sensitive, obstacles }: Original, held?: Secrets): string[] {
  const supplied = lowerCased(held ? [...Object.keys(held.headers), ...held.sensitive] : []);
  const missing = sensitive.filter((name) => !supplied.includes(name.toLowerCase())).sort();
  return [
    ...(missing.length > 0 ? [`It lacks the value of ${missing.join(', ')}.`] : []),
    ...(isPublicKey(key) && key !== held?.key ? ['It lacks its Ed25519 private key, and has a new one.'] : []),
    ...obstacles,
  ];
}

/** The headers that it should have here, or undefined if it has them. A value that Svix hides stays as it was supplied. */
function changedHeaders(held: Headers, wanted: Headers): Record<string, string> | undefined {
  const all = { ...held.headers, ...Object.fromEntries(held.sensitive.map((name) => [name, MASK])) };
  const supplied = Object.entries(all).filter(([name]) => lowerCased(wanted.sensitive).includes(name.toLowerCase()));
  const headers = { ...Object.fromEntries(supplied), ...wanted.headers };
  return isDeepStrictEqual(headers, all) ? undefined : headers;
}

/** A node shows a URL without its credentials. So one that has them counts as changed whenever they may have. */
function isOtherUrl(shown: string, text: string, mayHaveChanged: boolean): boolean {
  if (!URL.canParse(text)) return true;
  const url = new URL(text);
  if (mayHaveChanged && (url.username || url.password)) return true;
  return Object.assign(url, { username: '', password: '', hash: '' }).href !== shown;
}

/** Brings one endpoint over. Each step can be repeated, and none lets it send before it is whole. */
class EndpointImport {
  private readonly subject: Subject;

  constructor(
    private readonly to: Destination,
    private readonly list: EndpointList,
    private readonly original: Original,
    /** Its application was here before this run, so the node may hold messages for it. */
    private readonly mayHaveMissed: boolean,
  ) {
    this.subject = { application: list.application, id: original.id };
  }

  async run(copy: Endpoint | undefined): Promise<Outcome> {
    const outcome = await (copy ? this.update(copy) : this.create());
    if (this.list.application) await this.nameRetries();
    return outcome;
  }

  private async create(): Promise<Outcome> {
    const { id, createdAt, fields, disabled, version, key, headers, script } = this.original;
    const reasons = reasonsToPause(this.original);
    if (!this.to.isDryRun) {
      const secret = isPublicKey(key) ? generateSecret('ed25519') : key;
      const imported = { id, createdAt, paused: reasons.length > 0, ...script };
      const body = { ...fields, disabled, version: version || undefined, secret, headers, imported };
      const created = await this.to.node.create(this.list.to, id, body, endpointSchema);
      this.subject.endpoint_id = created.surehookId ?? undefined;
      await this.sendMissed(createdAt);
    }
    this.nameReasons(reasons);
    this.nameRotation();
    return 'created';
  }

  private async update(copy: Endpoint): Promise<Outcome> {
    const { to, original } = this;
    const id = copy.surehookId ?? copy.id;
    this.subject.endpoint_id = id;
    const { status, created_at, updated_at, transform, transform_enabled } = await to.client.endpoints.get(id);
    const held = await readSecrets(to.node, `${this.list.to}/${original.id}`);
    const followsSvix = to.overwrites || original.changedAt > Date.parse(updated_at);
    const isEditedHere = Date.parse(updated_at) - Date.parse(created_at) > SAME_MOMENT_MS;

    const { url, eventTypes, throttleRate, ...alike } = differences(copy.fields, original.fields);
    const reasons = reasonsToPause(original, held);
    // A pause that is no longer needed is still for a person to end.
    const wanted = original.disabled ? 'disabled' : reasons.length > 0 || status === 'paused' ? 'paused' : 'active';
    const secret = original.key === held.key || isPublicKey(original.key) ? undefined : original.key;
    const changes = {
      ...alike,
      url: url && isOtherUrl(copy.fields.url, url, followsSvix) ? url : undefined,
      event_types: eventTypes,
      rate_limit: throttleRate,
      headers: changedHeaders(held, original),
      ...(original.script && differences({ transform, transform_enabled }, original.script)),
      status: wanted === status ? undefined : wanted,
    } as const;
    const changed = Object.entries({ ...changes, secret }).flatMap(([name, value]) =>
      value === undefined ? [] : name,
    );

    const isKept = changed.length > 0 && isEditedHere && !followsSvix;
    if (isKept) to.report.notice('kept', this.subject, `It differs in: ${changed.join(', ')}.`);
    const isChanged = !isKept && changed.length > 0;
    if (isChanged && !to.isDryRun) {
      // A rotation lets the earlier secret sign too for a day, as at Svix, but cannot change the scheme.
      const how = isPublicKey(held.key) ? { signing: SIGNING_STYLES.svix.signing } : { overlap_seconds: DAY / SECOND };
      // In one call: after a crash between two, the first would pass for a change that was made here.
      await to.client.endpoints.update(id, {
        ...changes,
        ...(secret && { secret, ...how }),
        if_updated_at: updated_at,
      });
      if (eventTypes !== undefined || alike.channels !== undefined) await this.sendMissed(original.updatedAt);
    }
    if (!isKept || status === 'paused') this.nameReasons(reasons);
    return isChanged ? 'updated' : 'unchanged';
  }

  /** What was published here before the node knew of the endpoint, or of its new subscriptions. */
  private async sendMissed(since: string): Promise<void> {
    const { client, report, overwrites } = this.to;
    const id = this.subject.endpoint_id;
    // What an overwrite brings back was deleted or narrowed here on purpose.
    if (!id || !this.mayHaveMissed || this.original.disabled || overwrites) return;
    const send = async (): Promise<void> => {
      if ((await client.endpoints.backfill(id, { since, dry_run: true })).count === 0) return;
      const { count } = await client.endpoints.backfill(id, { since });
      report.notice('missed', this.subject, `${counted(count, 'message')}.`);
    };
    await report.attempt(this.subject, send, 'The messages that it missed here: ');
  }

  private nameReasons(reasons: string[]): void {
    const disabled = this.original.disabled ? ['It is disabled, as at Svix.'] : [];
    if (reasons.length > 0) this.to.report.notice('paused', this.subject, [...reasons, ...disabled].join(' '));
  }

  /** Svix reveals only the newest secret, and not whether an earlier one still signs. */
  private nameRotation(): void {
    const { createdAt, updatedAt } = this.original;
    const changedAt = Date.parse(updatedAt);
    if (changedAt > Date.now() - DAY && changedAt > Date.parse(createdAt) + SECOND)
      this.to.report.notice('rotation', this.subject, `Changed at ${updatedAt}.`);
  }

  /** Only to be named, so a server that will not list them fails nothing. */
  private async nameRetries(): Promise<void> {
    const path = `${this.list.from}/${this.original.id}/msg?status=${SENDING}&with_content=false`;
    const messages = await this.list.svix.list(path, messageSchema, MOST_COUNTED).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      this.to.report.remark(`Some endpoints' retries could not be counted: Svix answered ${error.status}.`);
    });
    if (!messages || messages.length === 0) return;
    const more = messages.length >= MOST_COUNTED ? ' or more' : '';
    this.to.report.notice('retrying', this.subject, `${counted(messages.length, 'message')}${more}.`);
  }
}

/** It must get no more events, and its uid may have passed to another. Deleting it would lose its history. */
async function retire(to: Destination, { application }: EndpointList, copy: Endpoint, id: string): Promise<void> {
  if (copy.disabled && copy.fields.uid === null) return;
  const subject = { application, id: copy.id, endpoint_id: id };
  // Operational endpoints of several imports share one list.
  if (!application) return to.report.notice('removed', subject, 'Delete it here, unless it came from another import.');
  if (!to.isDryRun) await to.client.endpoints.update(id, { status: 'disabled', uid: null });
  to.report.notice('removed', subject, 'It is disabled here.');
}

/** For what the node lacks. Bringing it back would send webhooks to someone who has asked for no more. */
export async function isDeletedHere({ node, report, overwrites }: Destination, subject: Subject): Promise<boolean> {
  if (overwrites || !(await node.get(`/imported/${subject.id}`, importedSchema)).imported) return false;
  report.notice('deleted', subject, 'It is still at Svix.');
  return true;
}

/** `isNew` says that the node has no such list yet. */
export async function importEndpoints(to: Destination, list: EndpointList, isNew: boolean): Promise<void> {
  const { svix, application } = list;
  const originals = await svix.list(`${list.from}?order=ascending`, endpointSchema);
  const copies = new Map((isNew ? [] : await to.node.list(list.to, endpointSchema)).map((copy) => [copy.id, copy]));
  const ids = new Set(originals.map(({ id }) => id));
  for (const copy of copies.values())
    if (copy.surehookId && !ids.has(copy.id)) await retire(to, list, copy, copy.surehookId);
  for (const endpoint of originals) {
    const subject = { application, id: endpoint.id };
    await to.report.count(application ? 'endpoints' : 'operational_endpoints', subject, async () => {
      if (!isNew && !copies.has(endpoint.id) && (await isDeletedHere(to, subject))) return 'unchanged';
      const original = await readOriginal(list, endpoint);
      const bring = (what: Original): Promise<Outcome> =>
        new EndpointImport(to, list, what, !isNew && application !== undefined).run(copies.get(what.id));
      return bring(original).catch((error) =>
        refusesScript(error) ? bring(withoutScript(original)) : Promise.reject(error),
      );
    });
  }
}
