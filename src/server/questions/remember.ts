import { isObservable } from 'rxjs';
import { jsonCopy } from '../../protocol/serializable.js';
import type { FunctionRun } from '../functions/function-run.js';
import { failureMemory, type Memory, recall } from './request-state.js';

/** `context.remember`. The value is a copy through JSON in every revision, so it is the same when the call runs again. */
export async function remember(run: FunctionRun, key: string, work: () => unknown): Promise<unknown> {
  const { replay, task } = run.execution;
  if (!replay) return recall(await runWork(run, key, work));
  if (run.isDefinition && replay.phase === 'started') replay.phase = 'remembers';
  const { memories } = replay.state;
  const id = `${run.idPrefix}${run.count(`memory ${key}`)}:${key}`;
  replay.markUsed(run.idPrefix, id);
  if (memories[id]) return recall(memories[id]);

  if (task) await task.confirm();
  const working = runWork(run, key, work).then(
    (memory) => recall((memories[id] = memory)),
    (error: unknown) => {
      memories[id] = failureMemory(error);
      throw error;
    },
  );
  replay.pendingWork.add(working);
  try {
    return await working;
  } finally {
    replay.pendingWork.delete(working);
    // Work that failed because the call was stopped, as for a handover, must not become a checkpoint.
    if (task && !run.out.closed) await task.save(JSON.stringify([id, memories[id]]));
  }
}

async function runWork(run: FunctionRun, key: string, work: () => unknown): Promise<Memory> {
  run.remembering++;
  try {
    const value = await work();
    if (isObservable(value)) throw new TypeError('remember: work gave an Observable. Wrap it in lastValueFrom().');
    return value === undefined ? {} : { value: jsonCopy(value, `remember: the value of ${JSON.stringify(key)}`) };
  } finally {
    run.remembering--;
  }
}
