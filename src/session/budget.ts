import { Refusal } from './checks/refusal.js';

/** A request of this size is admitted even past the budget. The limits on calls and sessions bound such requests. */
export const SMALL_BYTES = 8 * 1024;

/** The fixed costs, in bytes, which come on top of the length of the text. */
export const COST = { value: 64, call: 2 * 1024, subscription: 20 * 1024, task: 32 * 1024, parked: 28 * 1024 } as const;

const MIB = 1024 * 1024;

/** Bounds the memory that clients make a transport hold: `limits.heldBytes`. */
export class MemoryBudget {
  used = 0;

  /** `evict` frees something that no client is waiting for, and says whether there was any. */
  constructor(
    private configured: number | undefined,
    private readonly evict: () => boolean,
  ) {}

  /** Reading the heap limit loads a module, so the default is computed on first use. */
  get limit(): number {
    return (this.configured ??= defaultLimit());
  }

  fits(bytes: number): boolean {
    const wanted = this.used + bytes;
    return (this.configured === undefined && wanted < 8 * MIB) || wanted <= this.limit;
  }

  /** Evicts until `bytes` more fit, and says whether they do. */
  makeRoom(bytes: number): boolean {
    while (!this.fits(bytes)) {
      const before = this.used;
      // An evicted call counts until its function returns. Evicting more meanwhile would end them all.
      if (bytes > this.limit || !this.evict() || this.used >= before) return false;
    }
    return true;
  }

  /** Throws unless `bytes` more fit. `total` is the size of the whole request that needs them. */
  check(bytes: number, total = bytes): void {
    if (total <= SMALL_BYTES || this.makeRoom(bytes)) return;
    if (total <= this.limit) {
      throw new Refusal(503, 'held-bytes', "The server's memory budget is full (limits.heldBytes). Try again shortly.");
    }
    const needs = `The message needs about ${total} bytes of memory, and the server may hold ${this.limit}`;
    throw new Refusal(413, 'body-bytes', `${needs} (limits.heldBytes). Send less.`);
  }
}

/** A part of the budget. It is returned when its last holder releases it. */
export class Reservation {
  bytes = 0;
  private holders = 1;

  constructor(private readonly budget: MemoryBudget) {}

  /** Reserves more, or throws a `Refusal`. */
  grow(bytes: number): void {
    this.budget.check(bytes, this.bytes + bytes);
    this.resize(this.bytes + bytes);
  }

  /** Sets the size without a check, for memory that is already in use. */
  resize(bytes: number): void {
    if (this.holders === 0) return;
    this.budget.used += bytes - this.bytes;
    this.bytes = bytes;
  }

  /** It may follow the last `release`: a cancelled call's group leaves before its still-running function retains it. */
  retain(): void {
    if (this.holders++ === 0) this.budget.used += this.bytes;
  }

  release(): void {
    if (--this.holders === 0) this.budget.used -= this.bytes;
  }
}

/** The cost of parsed JSON: its text, and a fixed cost for each key and value. `Infinity` if it is over `depth` deep. */
export function costOf(value: unknown, depth = Infinity): number {
  if (typeof value !== 'object' || value === null) return COST.value + (typeof value === 'string' ? value.length : 0);
  if (depth === 0) return Infinity;
  let cost: number = COST.value;
  if (Array.isArray(value)) for (const item of value) cost += costOf(item, depth - 1);
  else for (const key in value) cost += COST.value + key.length + costOf(value[key as keyof object], depth - 1);
  return cost;
}

/** A quarter of the heap, because validators copy their input, and a result exists both as a value and as text. */
function defaultLimit(): number {
  const unknownHeap = 256 * MIB;
  try {
    const { heap_size_limit: heap } = globalThis.process.getBuiltinModule('node:v8').getHeapStatistics();
    return Math.floor(heap / 4) || unknownHeap;
  } catch {
    return unknownHeap;
  }
}
