import { alarm } from '../protocol/time.js';
import type { StoredTask, StoreUser, TaskRecords, TaskStore } from './store.js';

interface Entry extends Omit<StoredTask, 'answered' | 'ttlMs' | 'lease'> {
  readonly answers: ReadonlyMap<string, string>;
  readonly bytes?: number;
}

/** What a record costs beside its texts. */
const OVERHEAD_BYTES = 300;

/** A string takes two bytes a character, unless all of it is Latin-1. */
const sizeOf = (text: string): number => text.length * (/[\u0100-\uffff]/.test(text) ? 2 : 1);

/** The default store. Its tasks end with the process, so it keeps neither their calls nor their checkpoints. */
export function memoryTasks(maxBytes: number): TaskStore {
  return { shared: false, open: (user) => open(user, maxBytes) };
}

function open(user: StoreUser, maxBytes: number): TaskRecords {
  const { ttlMs, max } = user.settings;
  /** In the order of their last activity, so the first is the next to expire. */
  const tasks = new Map<string, Entry>();
  let used = 0;
  let stopAlarm: (() => void) | undefined;

  function remove(id: string): void {
    used -= tasks.get(id)?.bytes ?? 0;
    tasks.delete(id);
  }
  function put(id: string, task: Entry): void {
    const texts = [task.owner, task.state ?? '', ...task.answers.values()];
    const bytes = texts.reduce((sum, text) => sum + sizeOf(text), OVERHEAD_BYTES);
    remove(id);
    tasks.set(id, { ...task, bytes });
    used += bytes;
    stopAlarm ??= alarm(ttlMs, expire);
  }
  function expire(): void {
    stopAlarm = undefined;
    for (const [id, { updatedAt }] of tasks) {
      const leftMs = updatedAt + ttlMs - Date.now();
      if (leftMs > 0) return void (stopAlarm = alarm(leftMs, expire));
      remove(id);
      user.changed(id);
    }
  }
  function update(id: string, byWorker: boolean, change: (task: Entry) => Partial<Entry>): Promise<boolean> {
    const before = tasks.get(id);
    if (before?.status !== 'working') return Promise.resolve(false);
    const task = { ...before, ...change(before), updatedAt: Date.now() };
    put(id, task.status === 'working' ? task : { ...task, answers: new Map() });
    user.changed(id, byWorker);
    return Promise.resolve(true);
  }

  return {
    fits: (text) => used + sizeOf(text) < maxBytes,
    create(id, owner) {
      if (tasks.size >= max) return Promise.resolve(undefined);
      const now = Date.now();
      put(id, { status: 'working', createdAt: now, updatedAt: now, owner, answers: new Map() });
      return Promise.resolve(now);
    },
    get(id) {
      const task = tasks.get(id);
      return Promise.resolve(
        task && {
          ...task,
          lease: 1,
          ttlMs: task.updatedAt - task.createdAt + ttlMs,
          answered: [...task.answers.keys()],
        },
      );
    },
    async answer(id, given) {
      await update(id, false, ({ answers }) => ({ answers: new Map([...given, ...answers]) }));
    },
    answerTo: (id, key) => Promise.resolve(tasks.get(id)?.answers.get(key)),
    cancel: (id) => update(id, false, () => ({ status: 'cancelled' })),
    write: ({ id }, { state, status }) =>
      update(id, true, (task) => ({ state: state ?? task.state, status: status ?? task.status })),
    release: () => Promise.resolve(),
    delete: (id) => Promise.resolve(remove(id)),
    close: () => stopAlarm?.(),
  };
}
