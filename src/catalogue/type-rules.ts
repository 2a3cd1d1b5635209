import { closest } from 'fastest-levenshtein';
import { LRUCache } from 'lru-cache';
import { type FieldProblem, fieldsError, type Problem, problem } from '../common/errors.js';
import { Limiter } from '../common/flow/queues.js';
import { patternsMatching } from '../endpoints/endpoint.js';
import type { Platform } from '../runtime/platform.js';
import { listRules, readCatalogueVersion, type TypeRule, typesChangedSince } from '../storage/catalogue-store.js';
import type { OwnTypes } from './own-types.js';
import { isHiddenFrom } from './type-attributes.js';

const MOST_PROBLEMS = 5;

/** This node's copy of what the catalogue demands: which types are validated and, if types are strict, which exist. */
export class TypeRules {
  /** Differs after every change. */
  version: string | undefined;
  private readonly isStrict: boolean;
  private readonly rules = new Map<string, TypeRule>();
  /** Every pattern that takes in an allowed type. Made when a subscription first needs it. */
  private patterns: Set<string> | undefined;
  /** The nearest name is found by comparing all, and a wrong type usually comes many times. */
  private readonly refusals = new LRUCache<string, Problem>({
    max: 200,
    memoMethod: (type) => this.explain(type, this.allowedTypes()),
  });
  private readonly turns = new Limiter(1);
  private nextRefresh: Promise<void> | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly own: OwnTypes,
    private readonly onChange: () => void,
  ) {
    this.isStrict = platform.settings.strictEventTypes;
  }

  /** Whether any event could be refused. */
  get areEnforced(): boolean {
    return this.isStrict || this.rules.size > 0;
  }

  /** Resolves once every change that was committed before this call has been read. Callers that wait share one read. */
  refresh(): Promise<void> {
    const read = async (): Promise<void> => {
      this.nextRefresh = undefined;
      const { control } = this.platform.database;
      const version = await readCatalogueVersion(control);
      if (version === this.version) return;
      const changed = await typesChangedSince(control, this.version);
      const rules = await listRules(control, this.isStrict ? 'all' : 'validated', changed);
      for (const type of changed ?? this.rules.keys()) this.rules.delete(type);
      for (const rule of rules) this.rules.set(rule.type, rule);
      this.version = version;
      this.patterns = undefined;
      this.refusals.clear();
      this.onChange();
    };
    this.nextRefresh ??= Promise.resolve().then(() => this.turns.run(read));
    return this.nextRefresh;
  }

  /** What names the schema that events of this type must meet, if they must meet one. */
  digestOf(type: string): string | undefined {
    const rule = this.rules.get(type);
    return rule?.validate ? rule.digest : undefined;
  }

  allows(type: string): boolean {
    return !this.isStrict || this.rules.get(type)?.archived === 0 || this.own.has(type);
  }

  /** For a type that is not allowed. */
  refusalOf(type: string): Problem {
    return this.refusals.memo(type);
  }

  /** For a type or a prefix. */
  private explain(type: string, allowed: string[]): Problem {
    const nearest = closest(type, allowed);
    const mend = `The nearest is "${nearest}".`;
    if (this.rules.has(type))
      return problem('archived_event_type', `"${type}" is archived. ${mend}`, { type, nearest });
    const what = type.endsWith('*') ? 'matches no' : 'is not a';
    return problem('unknown_event_type', `"${type}" ${what} described event type. ${mend}`, { type, nearest });
  }

  /** For strict types. Throws a 400 if an endpoint may not subscribe to one of these. Those it `had` may stay. */
  async checkSubscription(patterns: string[], had: string[]): Promise<void> {
    await this.refresh();
    const isAllowed = (pattern: string): boolean => {
      if (this.allows(pattern) || had.includes(pattern)) return true;
      this.patterns ??= new Set(this.allowedTypes().flatMap(patternsMatching));
      return this.patterns.has(pattern);
    };
    const wrong = [...patterns.entries()].filter(([, pattern]) => !isAllowed(pattern));
    if (wrong.length === 0) return;
    // A customer may read the answer.
    const shown = this.allowedTypes().filter(
      (type) => !isHiddenFrom({ role: 'portal' }, this.rules.get(type) ?? { type }),
    );
    const prefixes = [...new Set(shown.flatMap(patternsMatching))].filter((pattern) => /.\*$/.test(pattern));
    const details = wrong.slice(0, MOST_PROBLEMS).map(
      ([index, pattern]): FieldProblem => ({
        field: `event_types.${index}`,
        ...this.explain(pattern, pattern.endsWith('*') ? prefixes : shown),
      }),
    );
    throw fieldsError('invalid_request', details);
  }

  private allowedTypes(): string[] {
    return [...[...this.rules.keys()].filter((type) => this.allows(type)), ...this.own.names()];
  }
}
