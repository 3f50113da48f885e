import type { ObservableNotification } from 'rxjs';
import { draw, type Emission, emissionsOf, type Lifetime, type Mark } from './diagram.js';
import { fits, isFailure } from './matching.js';

type Notification = ObservableNotification<unknown>;
export type Match = (actual: unknown, expected: unknown) => boolean;

/** A mark of an expected diagram, with a test for the notification that it stands for. */
interface Marble extends Mark {
  accepts(actual: Notification): boolean;
}

/** Parses an expected diagram. `match` compares an emitted value with the value of a letter. */
export function marblesOf(match: Match, diagram: string, values?: Record<string, unknown>, error?: unknown): Marble[] {
  return emissionsOf(diagram).map(({ frame, notification }): Marble => {
    if (notification.kind === 'C') return { frame, symbol: '|', accepts: ({ kind }) => kind === 'C' };
    if (notification.kind === 'E') {
      const isExpected = (thrown: unknown): boolean => error === undefined || fits(thrown, error, true);
      return { frame, symbol: '#', value: error, accepts: (it) => it.kind === 'E' && isExpected(it.error) };
    }
    const symbol = notification.value as string;
    if (values && !(symbol in values)) throw new TypeError(`toBe: the diagram has ${symbol}, but the values do not.`);
    const value = values ? values[symbol] : 'anything but a failure';
    const isExpected = (emitted: unknown): boolean => (values ? match(emitted, value) : !isFailure(emitted));
    return { frame, symbol, value, accepts: (it) => it.kind === 'N' && isExpected(it.value) };
  });
}

/** Describes how a stream differs from its diagram, if it does. */
export function compareEmissions(actual: readonly Emission[], expected: readonly Marble[]): string | undefined {
  const isExpected = ({ frame, notification }: Emission, at: number): boolean =>
    frame === expected[at]!.frame && expected[at]!.accepts(notification);
  if (actual.length === expected.length && actual.every(isExpected)) return undefined;

  const marks = actual.map(({ frame, notification }, at): Mark => {
    if (notification.kind === 'C') return { frame, symbol: '|' };
    if (notification.kind === 'E') return { frame, symbol: '#', value: notification.error };
    const marble = [expected[at], ...expected].find((candidate) => candidate?.accepts(notification));
    return { frame, symbol: marble?.symbol ?? '?', value: notification.value };
  });
  const lines = [
    'The stream does not match its diagram.',
    `Expected: ${draw(expected)}`,
    `Actual:   ${draw(marks)}`,
    '',
    'Expected values:',
    ...legendOf(expected),
    'Actual values:',
    ...legendOf(marks),
  ];
  if (marks.some(({ symbol, value }) => symbol === '?' && isFailure(value))) {
    lines.push('', 'A failure matches only a value that names it, such as { isError: true } or { code: -32602 }.');
  }
  return lines.join('\n');
}

/** Describes how a source's subscriptions differ from their diagrams, if they do. */
export function compareLifetimes(actual: readonly Lifetime[], expected: readonly Lifetime[]): string | undefined {
  const [got, wanted] = [actual, expected].map(
    (all) => all.map(drawLifetime).join('\n          ') || 'never subscribed',
  );
  if (got === wanted) return undefined;
  return `The subscriptions do not match their diagrams.\nExpected: ${wanted}\nActual:   ${got}`;
}

function drawLifetime({ subscribedFrame, unsubscribedFrame }: Lifetime): string {
  const start = { frame: subscribedFrame, symbol: '^' };
  return draw(unsubscribedFrame < Infinity ? [start, { frame: unsubscribedFrame, symbol: '!' }] : [start]);
}

function legendOf(marks: readonly Mark[]): string[] {
  return marks.flatMap(({ frame, symbol, value }) =>
    symbol === '|' ? [] : `  ${symbol} at ${frame} ms: ${show(value)}`,
  );
}

/** A value on one line, with what JSON would leave out. */
function show(value: unknown): string {
  const visible = (_key: string, part: unknown): unknown =>
    part instanceof Error || part instanceof RegExp || typeof part === 'function' || typeof part === 'bigint'
      ? String(part)
      : part;
  try {
    return JSON.stringify(value, visible) ?? 'undefined';
  } catch {
    return 'a value that refers to itself';
  }
}
