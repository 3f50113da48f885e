import type { Observable } from 'rxjs';
import type { RunHelpers } from 'rxjs/testing';
import type { ServerMessage } from '../../protocol/messages.js';

/** A stream that is being recorded, to be compared with a diagram. */
export interface MarbleExpectation {
  /** `values` says what each letter stands for, and `error` what `#` does. A failed response matches only a value that names the failure. */
  toBe(diagram: string, values?: Record<string, unknown>, error?: unknown): void;
}

/** An Observable that plays a diagram. Give its `subscriptions` to `expectSubscriptions`. */
export type MarbleSource<T> = Observable<T> & {
  readonly subscriptions: Parameters<RunHelpers['expectSubscriptions']>[0];
};

/** What `marbles` gives a test. */
export interface MarbleHelpers extends Pick<RunHelpers, 'time' | 'flush' | 'expectSubscriptions'> {
  /** Starts its diagram anew for each subscriber. */
  cold<const V extends Record<string, unknown> = Record<string, string>>(
    this: void,
    diagram: string,
    values?: V,
    error?: unknown,
  ): MarbleSource<V[keyof V]>;
  /** Plays its diagram once, from `^` or the start, whoever listens. */
  readonly hot: MarbleHelpers['cold'];
  /** Values match partially, on a message's `params`, `result` or `error`, or on the whole of it. */
  expectMessages(this: void, messages$: Observable<ServerMessage>, subscription?: string): MarbleExpectation;
  /** Values match fully. */
  expectObservable(this: void, values$: Observable<unknown>, subscription?: string): MarbleExpectation;
}

/** What `asyncMarbles` gives a test: the helpers of `marbles`, with a `flush` that must be awaited. */
export interface AsyncMarbleHelpers extends Omit<MarbleHelpers, 'flush'> {
  /** Runs the clock until nothing is left to do, and checks the diagrams so far. */
  flush(this: void): Promise<void>;
}
