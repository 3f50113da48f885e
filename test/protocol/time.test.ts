import { AsyncLocalStorage } from 'node:async_hooks';
import { EMPTY, firstValueFrom, map, NEVER, Subject, take, toArray } from 'rxjs';
import { TestScheduler, type RunHelpers } from 'rxjs/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { after, alarm, MAX_DELAY_MS, resumeOn, within } from '../../src/protocol/time.js';
import { backOffMs, coalesce, failAfter, retryWithBackOff } from '../../src/common/timing.js';

const marbles = (run: (helpers: RunHelpers) => void) => () =>
  new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run(run);

afterEach(() => void vi.useRealTimers());

describe('after', () => {
  test(
    'emits once: at once for 0, and never for Infinity',
    marbles(({ expectObservable }) => {
      expectObservable(after(3)).toBe('---(a|)', { a: 0 });
      expectObservable(after(0)).toBe('(a|)', { a: 0 });
      expectObservable(after(Infinity)).toBe('');
    }),
  );
});

test.each([
  ['after', (ms: number, callback: () => void) => after(ms).subscribe(callback)],
  ['alarm', alarm],
])('%s takes a longer delay than setTimeout does', (_name, start) => {
  vi.useFakeTimers();
  const callback = vi.fn();
  start(2 * MAX_DELAY_MS + 5, callback);
  vi.advanceTimersByTime(2 * MAX_DELAY_MS + 4);
  expect(callback).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(callback).toHaveBeenCalledOnce();
});

describe('alarm', () => {
  test('can be cancelled', () => {
    vi.useFakeTimers();
    alarm(5, () => undefined)();
    expect(vi.getTimerCount()).toBe(0);
  });

  test('does not keep the process alive', () => {
    const timers = () => process.getActiveResourcesInfo().filter((it) => it === 'Timeout').length;
    const before = timers();
    const cancel = alarm(60_000, () => undefined);
    expect(timers()).toBe(before);
    cancel();
  });
});

describe('within', () => {
  test('settles as the work does, and leaves no timer', async () => {
    vi.useFakeTimers();
    expect(await within(5, Promise.resolve('done'))).toBe('done');
    await expect(within(5, Promise.reject(new Error('no')))).rejects.toThrow('no');
    expect(vi.getTimerCount()).toBe(0);
  });

  test('resolves with undefined at the limit', async () => {
    vi.useFakeTimers();
    const settled = vi.fn();
    void within(5, NEVER).then(settled);
    await vi.advanceTimersByTimeAsync(4);
    expect(settled).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(settled).toHaveBeenCalledWith(undefined);
  });
});

test(
  'failAfter counts from the subscription, whatever the source emits',
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const error = new Error('late');
    const slow = cold('-a-b-c|');
    expectObservable(slow.pipe(failAfter(4, () => error))).toBe('-a-b#', undefined, error);
    expectSubscriptions(slow.subscriptions).toBe('^---!');
    expectObservable(cold('-a|').pipe(failAfter(4, () => error))).toBe('-a|');
  }),
);

describe('retryWithBackOff', () => {
  test('the delay doubles, up to 30 s', () => {
    expect([0, 1, 2, 3, 7, 8, 2000].map(backOffMs)).toEqual([0, 250, 500, 1000, 16_000, 30_000, 30_000]);
  });

  test(
    'waits longer after each failure',
    marbles(({ cold, expectObservable }) => {
      expectObservable(cold('a#').pipe(retryWithBackOff()), '1s !').toBe('a 250ms a 500ms a');
    }),
  );

  test(
    'resets after an attempt that worked for 10 s',
    marbles(({ cold, expectObservable }) => {
      expectObservable(cold('a 9999ms #').pipe(retryWithBackOff()), '21s !').toBe('a 10249ms a 10249ms a');
    }),
  );

  test(
    'resets at a value of `reset$`',
    marbles(({ cold, expectObservable }) => {
      expectObservable(cold('a#').pipe(retryWithBackOff(after, cold('100ms r'))), '600ms !').toBe('a 250ms a 250ms a');
    }),
  );

  test(
    'does not reset after an attempt that was only slow to fail, and stops when `wait` completes',
    marbles(({ cold, expectObservable }) => {
      const retried = cold('10s #').pipe(retryWithBackOff((ms, _error, count) => (count < 3 ? after(ms) : EMPTY)));
      expectObservable(retried).toBe('30750ms |');
    }),
  );
});

describe('coalesce', () => {
  test(
    'values that arrive during a run share the next one',
    marbles(({ cold, hot, expectObservable, expectSubscriptions }) => {
      const work = cold('----(r|)');
      const runs = hot('-a-bc------d').pipe(coalesce(() => work));
      expectObservable(runs, '13ms !').toBe('-----r---r');
      expectSubscriptions(work.subscriptions).toBe(['-^---!', '-----^---!', '-----------^-!']);
    }),
  );

  test(
    'fails when a run or the source fails',
    marbles(({ cold, expectObservable }) => {
      expectObservable(cold('-a').pipe(coalesce(() => cold('-#')))).toBe('--#');
      expectObservable(cold('-a#').pipe(coalesce(() => cold('---r')))).toBe('--#');
    }),
  );

  test("runs in the subscriber's async context", async () => {
    const storage = new AsyncLocalStorage<string>();
    const source = new Subject<void>();
    const runs = source.pipe(
      coalesce(async () => {
        storage.run('source', () => source.next());
        return storage.getStore();
      }),
      take(2),
      toArray(),
    );
    const seen = storage.run('subscriber', () => firstValueFrom(runs));
    storage.run('source', () => source.next());
    expect(await seen).toEqual(['subscriber', 'subscriber']);
  });
});

test("resumeOn emits in the subscriber's async context", async () => {
  const storage = new AsyncLocalStorage<string>();
  const trigger = new Subject<void>();
  const seen = storage.run('subscriber', () => firstValueFrom(resumeOn(trigger).pipe(map(() => storage.getStore()))));
  storage.run('trigger', () => trigger.next());
  expect(await seen).toBe('subscriber');
});
