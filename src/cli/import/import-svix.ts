import { z } from 'zod';
import { baseOf } from '../../client/client.js';
import { messageOf } from '../../common/errors.js';
import type { Context } from '../context.js';
import { badInput, EXIT, Failure } from '../failure.js';
import { counted, note, Progress } from '../output.js';
import { type Destination, importEndpoints, isDeletedHere } from './endpoint-import.js';
import { type Outcome, Report, type Subject } from './report.js';
import { type Application, applicationSchema, differences, eventTypeSchema } from './shapes.js';
import { Refusal, type Source, SvixApi, unless } from './svix-api.js';

const APPLICATIONS_AT_ONCE = 8;
const APPLICATIONS = '/app?order=ascending';
const EVENT_TYPES = '/event-type?include_archived=true&with_content=true';
const OPERATIONAL = '/operational-webhook/endpoint';
const NOT_READ =
  "Sinks, integrations, and endpoints' OAuth and certificates are not read. If you use any, set them up before you switch.";
/** Svix's ids are longer than ours. */
const SVIX_APPLICATION_ID = /^app_[0-9A-Za-z]{27}$/;

function tokenOf(given: string | undefined, flag: string): string | undefined {
  const token = given?.trim().replace(/^Bearer +/i, '');
  // `fetch` would quote it in its own refusal.
  if (token && !/^[!-~]+$/.test(token)) throw badInput(`${flag} must be one word of ASCII characters.`);
  return token || undefined;
}

/** The open-source server names a token's organisation in it. */
function organisationOf(token: string): string {
  const [, id] = /"sub": ?"(org_\w+)"/.exec(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()) ?? [];
  if (!id) throw badInput("--management-token is for Svix's open-source server, and --token is not one of its tokens.");
  return id;
}

interface Versioned {
  fields: object;
  updatedAt?: string | null;
}

/** Copies what a Svix has to a node. Each run compares the two anew. */
class SvixImport {
  private isHosted = true;

  constructor(
    private readonly svix: Source,
    private readonly to: Destination,
  ) {}

  /** The open-source server keeps operational endpoints in an application that only a management token reads. */
  async run(management?: { svix: Source; from: string }): Promise<void> {
    const { svix, to } = this;
    const copies = await to.node.list(APPLICATIONS, applicationSchema).catch(unless(404));
    if (!copies) throw new Failure("The node runs a release without Svix's API. Upgrade it first.");
    const applications = await svix.list(APPLICATIONS, applicationSchema);
    note(`Svix has ${counted(applications.length, 'application')}.`);
    await to.report.attempt({}, () => this.importEventTypes(), 'Event types: ');
    await to.report.attempt({}, () => this.importOperational(management), 'Operational endpoints: ');
    if (this.isHosted) to.report.remark(NOT_READ);
    await this.importApplications(applications, new Map(copies.map((copy) => [copy.id, copy])));
  }

  /** True if the copy is the same, or differs by a change that was made here. */
  private mayStay(copy: Versioned, original: Versioned, subject: Subject): boolean {
    const changed = Object.keys(differences(copy.fields, original.fields));
    if (changed.length === 0) return true;
    const isNewerHere = Date.parse(copy.updatedAt ?? '') > Date.parse(original.updatedAt ?? '');
    if (this.to.overwrites || !isNewerHere) return false;
    this.to.report.notice('kept', subject, `It differs in: ${changed.join(', ')}.`);
    return true;
  }

  private async importEventTypes(): Promise<void> {
    const { node, report, isDryRun } = this.to;
    const copies = new Map((await node.list(EVENT_TYPES, eventTypeSchema)).map((copy) => [copy.name, copy]));
    for (const original of await this.svix.list(EVENT_TYPES, eventTypeSchema)) {
      const { name, fields } = original;
      await report.count('event_types', { id: name }, async () => {
        const copy = copies.get(name);
        if (copy && this.mayStay(copy, original, { id: name })) return 'unchanged';
        if (!isDryRun) await node.send('PUT', `/event-type/${encodeURIComponent(name)}`, fields);
        return copy ? 'updated' : 'created';
      });
    }
  }

  private async importOperational(management?: { svix: Source; from: string }): Promise<void> {
    // Only the open-source server lacks the route. A token that may not use it shows nothing of the kind.
    if (!(await this.svix.get(`${OPERATIONAL}?limit=1`, z.object({})).catch(unless(404)))) this.isHosted = false;
    const source = this.isHosted ? { svix: this.svix, from: OPERATIONAL } : management;
    if (source) return importEndpoints(this.to, { ...source, to: OPERATIONAL, mayHaveTransformations: false }, false);
    this.to.report.remark(
      'This server shows operational endpoints only to a management token, in SVIX_MANAGEMENT_TOKEN.',
    );
  }

  private async importApplications(applications: Application[], copies: Map<string, Application>): Promise<void> {
    const { report } = this.to;
    const ids = new Set(applications.map(({ id }) => id));
    for (const { id, fields } of copies.values()) {
      if (SVIX_APPLICATION_ID.test(id) && !ids.has(id))
        report.notice(
          'removed',
          { application: fields.uid ?? undefined, id },
          'Delete it here, unless it came from another import.',
        );
    }

    const progress = new Progress('Importing');
    const waiting = applications.toReversed();
    let done = 0;
    const work = async (): Promise<void> => {
      for (let next = waiting.pop(); next; next = waiting.pop()) {
        await this.importApplication(next, copies.get(next.id)).catch((error: unknown) => {
          waiting.length = 0;
          throw error;
        });
        progress.show(++done, applications.length);
      }
    };
    const ends = await Promise.allSettled(Array.from({ length: APPLICATIONS_AT_ONCE }, work));
    progress.end();
    for (const end of ends) if (end.status === 'rejected') throw end.reason;
  }

  private async importApplication(original: Application, copy?: Application): Promise<void> {
    const { svix, to } = this;
    const { id, createdAt, fields } = original;
    const application = fields.uid ?? id;
    const subject = { application: fields.uid ?? undefined, id };
    const save = async (): Promise<Outcome> => {
      if (copy ? this.mayStay(copy, original, subject) : await isDeletedHere(to, subject)) return 'unchanged';
      if (to.isDryRun) return copy ? 'updated' : 'created';
      if (copy) await to.node.send('PATCH', `/app/${id}`, fields);
      else await to.node.create('/app', id, { ...fields, imported: { id, createdAt } }, applicationSchema);
      return copy ? 'updated' : 'created';
    };
    const outcome = await to.report.count('applications', subject, save, copy ? '' : 'With its endpoints: ');
    if (!copy && outcome !== 'created') return;
    const path = `/app/${id}/endpoint`;
    const list = { svix, from: path, to: path, application, mayHaveTransformations: this.isHosted };
    await to.report.attempt(subject, () => importEndpoints(to, list, !copy), 'Its endpoints: ');
  }
}

export async function importSvix(context: Context): Promise<void> {
  const { fields } = context;
  const token = tokenOf(fields.token, '--token');
  if (!token) throw badInput("Put Svix's token in SVIX_AUTH_TOKEN, or pass --token.");
  const managementToken = tokenOf(fields.management_token, '--management-token');
  let url: string;
  try {
    url = baseOf(fields.url);
  } catch (error) {
    throw badInput(`--${messageOf(error)}.`);
  }
  const management = managementToken
    ? { svix: new SvixApi('Svix', url, managementToken), from: `/app/${organisationOf(token)}/endpoint` }
    : undefined;
  const { role, tenant } = await context.client.keys.me();
  if (role !== 'admin' || tenant !== null)
    throw new Failure('An import needs an admin key that is not limited to a tenant.', EXIT.refusedKey);

  const isDryRun = Boolean(fields.dry_run);
  const report = new Report(isDryRun);
  const node = new SvixApi('The node', context.address.url, context.address.apiKey);
  const to = { node, client: context.connectPatiently(), report, isDryRun, overwrites: Boolean(fields.overwrite) };
  try {
    await new SvixImport(new SvixApi('Svix', url, token), to).run(management);
  } catch (error) {
    if (error instanceof Refusal)
      throw new Failure(
        `${error.message}. Check --url, and that the token is for a whole environment.`,
        error.status === 403 ? EXIT.refusedKey : EXIT.failed,
      );
    if (report.hasWritten) note([...report.lines(), '', 'The import stopped there. Run it again to go on.']);
    throw error;
  }
  if (report.hasFailures) process.exitCode = EXIT.failed;
  await context.say(report.summary(), report.lines());
}
