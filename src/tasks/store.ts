import type { ExtensionHost } from 'mcp-rx';

// A task's `owner`, `call`, `state`, checkpoints and answers are JSON texts. A shared store gets them encrypted.

/** A worker's right to write to one task. `number` is a fencing token: it starts at 1, and each takeover raises it. */
export interface Lease {
  readonly id: string;
  readonly number: number;
}

/** What a poll reads. Times are in milliseconds since 1970, by the store's clock. */
export interface StoredTask {
  readonly status: 'working' | 'completed' | 'failed' | 'cancelled';
  readonly createdAt: number;
  readonly updatedAt: number;
  /** The time from its creation to its expiry, as the protocol defines `ttlMs`. Each write to the task raises it. */
  readonly ttlMs: number;
  /** The number of the only valid lease. */
  readonly lease: number;
  readonly owner: string;
  readonly state?: string;
  /** The keys of the questions that have an answer. */
  readonly answered: readonly string[];
}

/** What a worker writes. A write is idempotent. An empty one only renews the lease and the TTL. */
export interface TaskChange {
  readonly state?: string;
  readonly checkpoint?: readonly [position: number, text: string];
  readonly status?: 'completed' | 'failed';
}

/** A task whose last worker has stopped, and that this instance must resume. */
export interface ClaimedTask extends Pick<StoredTask, 'state' | 'answered'> {
  readonly lease: Lease;
  /** How many of its workers have crashed. One that released its lease does not count. */
  readonly deaths: number;
  readonly call: string;
  readonly checkpoints: readonly string[];
}

/** The instance that opens a store. */
export interface StoreUser {
  readonly host: Pick<ExtensionHost, 'identity' | 'report'>;
  /** A task expires `ttlMs` after the last write to it. The store keeps `max` tasks. */
  readonly settings: { readonly ttlMs: number; readonly max: number };
  /** The leases that the store must keep renewing. */
  leases(): readonly Lease[];
  /** A task may have changed, expired or been taken over. Without an `id`, any task may have. */
  changed(id?: string, byWorker?: boolean): void;
  resume(task: ClaimedTask): Promise<void>;
}

/** One instance's access to the tasks. A method rejects if the store is unreachable, and may have acted even so. */
export interface TaskRecords {
  /** Whether this text fits in the process's memory. A shared store has no such limit. */
  fits(text: string): boolean;
  /** Gives the time of creation, or `undefined` if the store has `max` tasks. */
  create(id: string, owner: string, call: string): Promise<number | undefined>;
  get(id: string): Promise<StoredTask | undefined>;
  /** Stores the answers to the questions that have none yet. */
  answer(id: string, answers: readonly (readonly [key: string, text: string])[]): Promise<void>;
  answerTo(id: string, key: string): Promise<string | undefined>;
  /** False if the task had ended already. */
  cancel(id: string): Promise<boolean>;
  /** False, with nothing written, if the lease is invalid or the task has ended. */
  write(lease: Lease, change: TaskChange): Promise<boolean>;
  /** Gives up a lease. If this instance is `closing`, another takes the task at once, or else when the lease lapses. */
  release(lease: Lease, closing: boolean): Promise<void>;
  delete(id: string): Promise<void>;
  close(): void;
}

/** Where tasks live. `redisTasks()` from `mcp-rx/redis` makes one. The members may change in any release. */
export interface TaskStore {
  /** Whether other instances use it too. */
  readonly shared: boolean;
  open(user: StoreUser): TaskRecords;
}
