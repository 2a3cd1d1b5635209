import { LazyMap } from './collections.js';

/** An empty queue keeps no more slots than this. */
const KEPT_SLOTS = 1024;

/** First in, first out, in constant time however long it grows. A ring, so that a short one allocates nothing. */
export class Fifo<T> {
  size = 0;
  /** Its length is a power of two, or none. */
  private slots: (T | undefined)[] = [];
  private first = 0;

  push(item: T): void {
    this.makeRoom();
    this.slots[this.slotOf(this.size++)] = item;
  }

  /** Makes it the first. */
  unshift(item: T): void {
    this.makeRoom();
    this.first = this.slotOf(-1);
    this.slots[this.first] = item;
    this.size++;
  }

  peek(): T | undefined {
    return this.at(0);
  }

  /** Counted from the first. */
  at(index: number): T | undefined {
    return index < this.size ? this.slots[this.slotOf(index)] : undefined;
  }

  shift(): T | undefined {
    if (this.size === 0) return undefined;
    const item = this.slots[this.first];
    this.slots[this.first] = undefined;
    this.first = this.slotOf(1);
    if (--this.size === 0 && this.slots.length > KEPT_SLOTS) this.resize(0);
    return item;
  }

  /** Removes everything, and returns it in order. */
  drain(): T[] {
    return Array.from({ length: this.size }, () => this.shift() as T);
  }

  private slotOf(index: number): number {
    return (this.first + index) & (this.slots.length - 1);
  }

  private makeRoom(): void {
    if (this.size === this.slots.length) this.resize(Math.max(2, 2 * this.size));
  }

  private resize(length: number): void {
    const slots = new Array<T | undefined>(length);
    for (let index = 0; index < this.size; index++) slots[index] = this.at(index);
    this.slots = slots;
    this.first = 0;
  }
}

/** Groups take turns, so a group with many items does not hold up one with few. */
export class FairQueue<T> {
  private readonly groups = new LazyMap(
    () => new Fifo<T>(),
    (items) => items.size === 0,
  );
  private readonly turns = new Fifo<Fifo<T>>();

  get isEmpty(): boolean {
    return this.turns.size === 0;
  }

  push(group: string, item: T): void {
    this.itemsOf(group).push(item);
  }

  /** Makes it the first of its group. */
  unshift(group: string, item: T): void {
    this.itemsOf(group).unshift(item);
  }

  shift(): T | undefined {
    const items = this.turns.shift();
    const item = items?.shift();
    if (items?.size) this.turns.push(items);
    return item;
  }

  private itemsOf(group: string): Fifo<T> {
    const items = this.groups.of(group);
    if (items.size === 0) this.turns.push(items);
    return items;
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
