/** First in, first out, in constant time however long it grows. */
export class Fifo<T> {
  private incoming: T[] = [];
  private outgoing: T[] = [];

  get size(): number {
    return this.incoming.length + this.outgoing.length;
  }

  push(item: T): void {
    this.incoming.push(item);
  }

  peek(): T | undefined {
    return this.outgoing.length > 0 ? this.outgoing[this.outgoing.length - 1] : this.incoming[0];
  }

  shift(): T | undefined {
    if (this.outgoing.length === 0) {
      const emptied = this.outgoing;
      this.outgoing = this.incoming.reverse();
      this.incoming = emptied;
    }
    return this.outgoing.pop();
  }

  /** Removes everything, and returns it in order. */
  drain(): T[] {
    return this.outgoing.splice(0).reverse().concat(this.incoming.splice(0));
  }
}

/** Groups take turns, so a group with many items does not hold up one with few. */
export class FairQueue<T> {
  private readonly groups = new Map<string, Fifo<T>>();
  private readonly turns = new Fifo<string>();

  get isEmpty(): boolean {
    return this.turns.size === 0;
  }

  push(group: string, item: T): void {
    let items = this.groups.get(group);
    if (!items) {
      items = new Fifo();
      this.groups.set(group, items);
      this.turns.push(group);
    }
    items.push(item);
  }

  shift(): T | undefined {
    const group = this.turns.shift();
    if (group === undefined) return undefined;
    const items = this.groups.get(group);
    const item = items?.shift();
    if (items?.size) this.turns.push(group);
    else this.groups.delete(group);
    return item;
  }
}

/** Runs at most `free` pieces of work at once. Those that wait start in order, their groups taking turns. */
export class Limiter {
  private readonly waiting = new FairQueue<() => void>();

  constructor(private free: number) {}

  async run<T>(work: () => Promise<T>, group = ''): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.push(group, resolve));
    try {
      return await work();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.free++;
    }
  }
}
