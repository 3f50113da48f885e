import { TestScheduler } from 'rxjs/testing';
import type { ObservableNotification } from 'rxjs';

/** A value, an error or the end of a stream, at its time in milliseconds. */
export interface Emission {
  readonly frame: number;
  readonly notification: ObservableNotification<unknown>;
}

/** When one subscription began and ended, in milliseconds. What has not happened is at `Infinity`. */
export interface Lifetime {
  readonly subscribedFrame: number;
  unsubscribedFrame: number;
}

/** One character of a diagram, at its time in milliseconds. */
export interface Mark {
  readonly frame: number;
  readonly symbol: string;
  readonly value?: unknown;
}

/** Longer gaps are written as a time. */
const MAX_DASHES = 40;

/** RxJS's parser, with one millisecond for a character. Outside `TestScheduler.run()`, its own factor is 10. */
function parser(): typeof TestScheduler {
  return Object.create(TestScheduler, { frameTimeFactor: { value: 1 } }) as typeof TestScheduler;
}

/** Reads a diagram of values. Without `values`, each letter stands for itself. */
export function emissionsOf(diagram: string, values?: object, error?: unknown): Emission[] {
  return parser().parseMarbles(diagram, values, error, false, true);
}

/** Reads a diagram of `^` and `!`. */
export function lifetimeOf(diagram = ''): Lifetime {
  return parser().parseMarblesAsSubscriptions(diagram, true);
}

/** Writes marks in RxJS's marble syntax, in which a group takes up as many frames as it has characters. */
export function draw(marks: readonly Mark[]): string {
  const groups = new Map<number, string>();
  for (const { frame, symbol } of marks) groups.set(frame, (groups.get(frame) ?? '') + symbol);
  let diagram = '';
  let at = 0;
  for (const [frame, symbols] of groups) {
    const gap = Math.max(0, frame - at);
    const group = [...symbols].length > 1 ? `(${symbols})` : symbols;
    diagram += (gap > MAX_DASHES ? ` ${gap}ms ` : '-'.repeat(gap)) + group;
    at += gap + [...group].length;
  }
  return diagram.trim() || '-';
}
