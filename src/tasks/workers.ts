import { callState, type ExtensionHost, type McpCall, ToolError } from 'mcp-rx';
import { firstValueFrom, of } from 'rxjs';
import { stringifyJson } from '../protocol/json.js';
import { within } from '../protocol/time.js';
import { noRoomFor, Repository, unavailable } from './repository.js';
import type { ClaimedTask, Lease, TaskStore } from './store.js';
import { describe, type Owner, type State, type StoredCall } from './wire.js';
import { failure, Worker } from './worker.js';

/** How long `close()` waits for the store, and for the stopped functions and their cleanups. */
const CLOSE_MS = 5000;

/** The tasks that this instance runs: those that it created, and those that it took over. */
export class Workers {
  readonly repository: Repository;
  private readonly running = new Set<Worker>();
  private closed = false;

  constructor(store: TaskStore, host: ExtensionHost, settings: Repository['settings'], emit: Repository['emit']) {
    const leases = (): Lease[] => Array.from(this.running, ({ lease }) => lease);
    this.repository = new Repository(store, host, settings, emit, { leases, resume: (task) => this.resume(task) });
  }

  /** Stores a new task. No work has begun, so a refusal leaves nothing behind. */
  async create(call: McpCall, attempts: number): Promise<Worker> {
    const { repository } = this;
    const { records, settings } = repository;
    const id = crypto.randomUUID();
    // If a list function has yet to say which scopes the tool needs, the task needs all that its caller has.
    const { name, scopes = call.auth?.scopes ?? [] } = callState(call).definition ?? {};
    const owner: Owner = { name, subject: call.auth?.subject, scopes };
    const seal = (part: 'owner' | 'call', value: object): Promise<string> =>
      firstValueFrom(repository.seal(id, part, stringifyJson(value)));
    const ownerText = await seal('owner', owner);
    const callText = repository.store.shared ? await seal('call', await toStored(call, attempts)) : '';
    if (this.closed) throw shuttingDown();
    if (!records.fits(ownerText)) throw full('this task', 'maxBytes');

    const worker = this.add(new Worker(repository, { id, number: 1 }, { ...owner, attempts }));
    try {
      const createdAt = await records.create(id, ownerText, callText).catch(unavailable);
      if (createdAt === undefined) throw full('another task', 'max');
      if (this.closed) throw shuttingDown();
      const task = { status: 'working', createdAt, updatedAt: createdAt, ttlMs: settings.ttlMs, answered: [] } as const;
      worker.handle = { resultType: 'task', ...describe(id, task, {}, settings.pollIntervalMs) };
      worker.call = callState(call);
      if (!repository.store.shared) worker.peer = call.peer;
      return worker;
    } catch (error) {
      worker.discard();
      throw error;
    }
  }

  /** Sends a task's call through the whole pipeline again, as a task from the start. */
  private async resume({ lease, deaths, answered, ...texts }: ClaimedTask): Promise<void> {
    const { repository } = this;
    const { host, records } = repository;
    const opened = await Promise.all([
      repository.open<StoredCall>(lease.id, 'call', texts.call),
      texts.state === undefined ? undefined : repository.open<State>(lease.id, 'state', texts.state),
      Promise.all(texts.checkpoints.map((text, at) => repository.open<string>(lease.id, `checkpoint ${at}`, text))),
    ]).catch((error: unknown) => void host.report(error));
    if (!opened || this.closed) return records.release(lease, this.closed);

    const [{ attempts, account, ...call }, state, checkpoints] = opened;
    const task = { name: call.name, subject: call.auth?.subject, attempts };
    const previous = { ...state, answered, inherited: Object.keys(state?.questions ?? {}) };
    const worker = this.add(new Worker(repository, lease, task, checkpoints, previous));
    if (deaths >= attempts) {
      const tries = attempts === 1 ? '' : `, in each of ${attempts} attempts`;
      const message = `The instance that ran the task stopped before it ended${tries}. Call its tool again.`;
      return worker.take(of(failure(message)));
    }
    const auth = account ? { ...call.auth, providerToken: () => host.providerToken(account) } : call.auth;
    worker.take(host.handle({ ...call, auth, locals: {} } as McpCall, worker));
  }

  async close(): Promise<void> {
    this.closed = true;
    await within(CLOSE_MS, Promise.all([...this.running].map((worker) => worker.shutDown())));
    for (const worker of this.running) worker.lifetime.unsubscribe();
    this.repository.uncollected.close();
    this.repository.records.close();
  }

  private add(worker: Worker): Worker {
    this.running.add(worker);
    worker.lifetime.add(() => this.running.delete(worker));
    return worker;
  }
}

async function toStored(call: McpCall, attempts: number): Promise<StoredCall> {
  const { id, method, protocolVersion, client } = call;
  const params = await callState(call).resumeParams();
  const auth = call.auth && { subject: call.auth.subject, scopes: call.auth.scopes };
  const account = call.auth?.providerToken?.account;
  return { id, method, name: params.name as string, params, protocolVersion, client, auth, account, attempts };
}

function full(what: string, limit: string): ToolError {
  return new ToolError(noRoomFor(what, limit), { reason: 'queue-full' });
}

function shuttingDown(): ToolError {
  return new ToolError('The server is shutting down, and takes no task. Try again shortly.');
}
