import { randomUUID } from 'node:crypto';
import type { TaskStore } from 'mcp-rx/tasks';
import { audit, merge, startWith, Subject } from 'rxjs';
import { coalesce } from '../../common/timing.js';
import { unrefTimer } from '../../protocol/time.js';
import { Connection } from '../connection/connection.js';
import type { Address } from '../connection/options.js';
import type { Lua } from '../connection/script.js';
import { BEAT_MS, heartbeat, type StoreUser } from './heartbeat.js';
import * as scripts from './scripts.js';

export const LABEL = 'The task store';

type Records = ReturnType<TaskStore['open']>;
type Status = 'working' | 'completed' | 'failed' | 'cancelled';
type Hash = [Status, created: string, updated: string, ttl: string, lease: string, owner: string, state: string | null];

/** One instance's access to the tasks in Redis. Each method is one script. */
export function openRecords(address: Address, user: StoreUser): Records {
  const { ttlMs, max } = user.settings;
  const prefix = address.prefix + scripts.TASKS_PREFIX;
  const keys = [`${prefix}queue`, `${prefix}index`];
  const settings = { prefix, worker: randomUUID(), leaseMs: scripts.LEASE_MS, ttlMs };
  const store = { label: LABEL, channel: `${prefix}wake`, server: user.host.identity, settings };
  /** `now$` triggers a heartbeat at once, and `soon$` within `BEAT_MS`. Heartbeats stop while no task is running. */
  const [now$, soon$] = [new Subject<void>(), new Subject<void>()];
  const connection = new Connection(address, store, {
    connected() {
      user.changed();
      now$.next();
    },
    // A message only says where to look, so one that is missed or repeated does no harm.
    published(message) {
      const [what, id] = message.split(' ');
      if (what === 'free') now$.next();
      else if (what === 'queued') soon$.next();
      else user.changed(id, what === 'worker');
    },
    failed(error) {
      user.host.report(error);
      soon$.next();
    },
  });
  connection.open();
  const run = <Result>(script: Lua, args: object, texts?: readonly string[]): Promise<Result> =>
    connection.run(script, keys, args, { texts });

  const beat = heartbeat(connection, keys, user, (): boolean => beats.closed);
  const beats = merge(now$, soon$.pipe(audit(() => unrefTimer(BEAT_MS))))
    // An unreachable Redis may have running tasks. The connection reports the failure.
    .pipe(
      startWith(undefined),
      coalesce(() => beat().catch(() => true)),
    )
    .subscribe((anyRunning) => anyRunning && soon$.next());

  const write: Records['write'] = async (lease, change) => {
    const { state = '', checkpoint, status } = change;
    const [position, text = ''] = checkpoint ?? [];
    const sentAt = Date.now();
    if ((await run(scripts.WRITE, { ...lease, status, position }, [state, text])) !== 1) return false;
    // An empty change only confirms the lease. If this process was paused, the lease may have expired since Redis replied.
    const stale = !state && !checkpoint && !status && Date.now() - sentAt >= scripts.LEASE_MS;
    return stale ? write(lease, change) : true;
  };

  return {
    fits: () => true,
    async create(id, owner, call) {
      const createdAt = await run<number | null>(scripts.CREATE, { id, max: Math.min(max, 2 ** 53) }, [owner, call]);
      soon$.next();
      return createdAt || undefined;
    },
    async get(id) {
      const found = await run<[Hash, answered: string[]] | null>(scripts.GET, { id });
      if (!found) return undefined;
      const [[status, created, updated, ttl, lease, owner, state], answered] = found;
      // An idle instance may have missed that there is work, and be the only one left to take it over.
      if (status === 'working') soon$.next();
      const numbers = { createdAt: +created, updatedAt: +updated, ttlMs: +ttl, lease: +lease };
      return { status, ...numbers, owner, state: state || undefined, answered };
    },
    answer: (id, answers) => run(scripts.ANSWER, { id }, answers.flat()),
    answerTo: async (id, key) => (await run<string | null>(scripts.ANSWER_TO, { id }, [key])) || undefined,
    cancel: async (id) => (await run(scripts.CANCEL, { id })) === 1,
    write,
    release(lease, closing) {
      if (closing) beats.unsubscribe();
      return run(scripts.RELEASE, { ...lease, closing });
    },
    delete: (id) => run(scripts.DELETE, { id }),
    close() {
      beats.unsubscribe();
      connection.close();
    },
  };
}
