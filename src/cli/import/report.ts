import { ApiError } from '../../client/index.js';
import { counted } from '../output.js';
import { Refusal } from './svix-api.js';

const KINDS = {
  event_types: 'event type',
  applications: 'application',
  endpoints: 'endpoint',
  operational_endpoints: 'operational endpoint',
};

/** In the order in which they need a person. */
const HEADINGS = {
  failed: 'Not imported:',
  paused: 'Paused, until you supply what could not be copied and resume them:',
  kept: 'Changed here since their last change at Svix, and left alone (--overwrite takes what Svix has):',
  deleted: 'Deleted here since an earlier import, and left out (--overwrite imports them again):',
  removed: 'No longer at Svix:',
  retrying: 'Messages that Svix is still retrying. They stay there, so let it run until they end:',
  rotation: 'Changed at Svix in the last day. If that was a new secret, the receiver must have it before you switch:',
  missed: 'Published here since the endpoint was made or changed at Svix, and now queued for it:',
  note: 'Also:',
};

export type Kind = keyof typeof KINDS;
export type Outcome = 'created' | 'updated' | 'unchanged';

/** Its id or name at Svix, and for an endpoint its application's. */
export interface Subject {
  id?: string;
  application?: string;
  /** In Surehook's own API. */
  endpoint_id?: string;
}

interface Notice extends Subject {
  kind: keyof typeof HEADINGS;
  message: string;
}

type Counts = Record<Outcome | 'failed', number>;

const noCounts = (): Counts => ({ created: 0, updated: 0, unchanged: 0, failed: 0 });

/** What an import did, and what it could not. It holds no secret, header value or URL. */
export class Report {
  private readonly counts = Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, noCounts()])) as Record<
    Kind,
    Counts
  >;
  private readonly notices: Notice[] = [];
  private readonly remarks = new Set<string>();

  constructor(private readonly isDryRun: boolean) {}

  get hasFailures(): boolean {
    return this.notices.some(({ kind }) => kind === 'failed');
  }

  get hasWritten(): boolean {
    return !this.isDryRun && Object.values(this.counts).some(({ created, updated }) => created + updated > 0);
  }

  notice(kind: Notice['kind'], subject: Subject, message: string): void {
    this.notices.push({ kind, ...subject, message });
  }

  /** Of the whole import, so said once. */
  remark(message: string): void {
    if (this.remarks.has(message)) return;
    this.remarks.add(message);
    this.notice('note', {}, message);
  }

  /** Notes a refusal, and gives undefined for it. Any other error ends the import. */
  async attempt<Result>(subject: Subject, work: () => Promise<Result>, what = ''): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      const isOfThisCall = error instanceof ApiError && [400, 404, 409].includes(error.status);
      if (!(error instanceof Refusal || isOfThisCall)) throw error;
      this.notice('failed', subject, `${what}${error.message.replace(/\.$/, '')}.`);
      return undefined;
    }
  }

  async count(kind: Kind, subject: Subject, work: () => Promise<Outcome>, what = ''): Promise<Outcome | undefined> {
    const outcome = await this.attempt(subject, work, what);
    this.counts[kind][outcome ?? 'failed']++;
    return outcome;
  }

  summary(): object {
    return { dry_run: this.isDryRun, ...this.counts, notices: this.notices };
  }

  lines(): string[] {
    const totals = (Object.keys(KINDS) as Kind[]).map((kind) => {
      const parts = Object.entries(this.counts[kind]).filter(([, count]) => count > 0);
      const total = parts.reduce((sum, [, count]) => sum + count, 0);
      const detail = parts.map(([outcome, count]) => `${count.toLocaleString('en')} ${outcome}`).join(', ');
      return counted(total, KINDS[kind]) + (detail && `: ${detail}`);
    });
    const sections = Object.entries(HEADINGS).flatMap(([kind, heading]) => {
      const lines = this.notices
        .filter((notice) => notice.kind === kind)
        .map(({ application, id, endpoint_id, message }) =>
          ['', application, id, endpoint_id && `(here ${endpoint_id})`, message]
            .filter((part) => part !== undefined)
            .join('  '),
        );
      return lines.length > 0 ? ['', heading, ...lines.sort()] : [];
    });
    return [
      ...(this.isDryRun ? ['A dry run: nothing was changed. An import would end so:'] : []),
      ...totals,
      ...sections,
    ];
  }
}
