// Collections for what changes with every delivery. A Map or Set that is often deleted from leaves a chain of old
// tables, which keeps every deleted entry alive until a full collection: six times as much reached the old heap.

/** A set of short-lived members, in no order. Each can be in one such set only. */
export class UnorderedSet<Member extends { position: number }> {
  private readonly members: Member[] = [];

  add(member: Member): void {
    member.position = this.members.push(member) - 1;
  }

  /** `member` must be in it. */
  delete(member: Member): void {
    const last = this.members.pop() as Member;
    if (last === member) return;
    last.position = member.position;
    this.members[last.position] = last;
  }

  all(): Member[] {
    return [...this.members];
  }
}

/** A member's place in an `OrderedSet`, which alone writes it. */
export class Link<Member> {
  older: Link<Member> = this;
  newer: Link<Member> = this;

  constructor(readonly member: Member) {}
}

/** A set in the order in which its members were added. Each can be in one such set only. */
export class OrderedSet<Member extends { link: Link<Member> }> {
  size = 0;
  /** Closes the ring of links: the newest is before it, and the oldest after. */
  private readonly ends = new Link<Member>(undefined as never);

  get oldest(): Member | undefined {
    return this.ends.newer.member;
  }

  /** `member` must not be in it. */
  add({ link }: Member): void {
    link.older = this.ends.older;
    link.newer = this.ends;
    link.older.newer = link.newer.older = link;
    this.size++;
  }

  /** True if it was in it. */
  delete({ link }: Member): boolean {
    if (link.newer === link) return false;
    link.older.newer = link.newer;
    link.newer.older = link.older;
    link.older = link.newer = link;
    this.size--;
    return true;
  }
}

/** Few enough that the map stays in the processor's cache when thousands of tenants take turns. */
const SPARE_VALUES = 128;

/** A value for each name, made when first asked for. Those that are vacant lose their names many at a time. */
export class LazyMap<Value> {
  private values = new Map<string, Value>();
  /** Used again, since V8 puts new ones straight into the old heap once it has seen many of their kind live long. */
  private readonly vacant: Value[] = [];
  private sweepAt = SPARE_VALUES;

  constructor(
    private readonly create: () => Value,
    private readonly isVacant: (value: Value) => boolean,
  ) {}

  of(name: string): Value {
    let value = this.values.get(name);
    if (value === undefined) {
      if (this.values.size >= this.sweepAt) this.sweep();
      value = this.vacant.pop() ?? this.create();
      this.values.set(name, value);
    }
    return value;
  }

  private sweep(): void {
    const kept = new Map<string, Value>();
    for (const [name, value] of this.values) {
      if (!this.isVacant(value)) kept.set(name, value);
      else if (this.vacant.length < 2 * SPARE_VALUES) this.vacant.push(value);
    }
    this.values = kept;
    this.sweepAt = 2 * this.values.size + SPARE_VALUES;
  }
}
