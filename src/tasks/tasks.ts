import type { Extension, McpOperator } from 'mcp-rx';
import type { Observable } from 'rxjs';
import { Broadcast } from '../protocol/broadcast.js';
import { checkOptions, COUNT, type Rule } from '../protocol/checks.js';
import { isObject } from '../protocol/json.js';
import { TASKS } from '../protocol/messages.js';
import { detach, type DetachOptions } from './detach.js';
import { memoryTasks } from './memory-store.js';
import { taskMethods } from './methods.js';
import type { TaskStore } from './store.js';
import type { TaskEvent } from './wire.js';
import { Workers } from './workers.js';

/** Where tasks live, for how long, and how many there may be. */
export interface McpTasksOptions {
  /** Default: this process's memory. */
  readonly store?: TaskStore;
  /** How long a task lasts after its last activity: progress, a `remember`, an answer or its end. Default: 1 hour. */
  readonly ttlMs?: number;
  /** How often clients are asked to poll. Default: 1 s. */
  readonly pollIntervalMs?: number;
  /** How many tasks are kept, those that have ended among them. Past it, creation is refused. Default: 10,000. */
  readonly max?: number;
  /** Bounds the answers and results in the default store. Default: 128 MiB. */
  readonly maxBytes?: number;
}

/** The tasks extension. List it in a server's `extensions`. */
export interface McpTasks extends Extension {
  /** An operator that turns the call into a task, for a client that has the extension. */
  detach(this: void, options?: DetachOptions): McpOperator;
  /** Each change of a task's status, on the instance that made it. */
  readonly events$: Observable<TaskEvent>;
}

const WHOLE_MS: Rule = [
  (ms) => Number.isSafeInteger(ms) && (ms as number) > 0,
  'a whole number of milliseconds above 0',
];
const RULES: Record<keyof McpTasksOptions, Rule> = {
  store: [
    (store) => isObject(store) && typeof store.open === 'function' && 'shared' in store,
    'what redisTasks() returns',
  ],
  ttlMs: WHOLE_MS,
  pollIntervalMs: WHOLE_MS,
  max: COUNT,
  maxBytes: COUNT,
};

/** Lets tools run as tasks: work that outlives its connection and, with a shared store, its instance. */
export function mcpTasks(options: McpTasksOptions = {}): McpTasks {
  checkOptions('mcpTasks', options, RULES);
  const { ttlMs = 3600_000, pollIntervalMs = 1000, max = 10_000, maxBytes = 2 ** 27 } = options;
  const { store = memoryTasks(maxBytes) } = options;
  let workers: Workers | undefined;
  const started = (): Workers => {
    if (workers) return workers;
    throw new TypeError(
      'tasks.detach() is in use, but no server has these tasks. Add extensions: [tasks] to McpServer.',
    );
  };
  const events = new Broadcast<TaskEvent>((error) => started().repository.host.report(error));

  return {
    ...taskMethods(() => started().repository),
    capabilities: { extensions: { [TASKS]: {} } },
    detach: (options) => detach(started, options),
    events$: events.values$,
    start(host) {
      if (workers)
        throw new TypeError('mcpTasks: another server has these tasks. Give each server its own mcpTasks().');
      if (store.shared && !host.hasStateSecret) {
        throw new TypeError(
          "mcpTasks: with a shared store, the McpServer needs a stateSecret, so that instances can open each other's tasks.",
        );
      }
      workers = new Workers(store, host, { ttlMs, pollIntervalMs, max }, (event) => events.next(event));
    },
    close: () => workers?.close(),
  };
}
