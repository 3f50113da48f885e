import { asyncScheduler, isObservable, map, materialize, type Observable, switchMap } from 'rxjs';
import { messageOf } from '../../protocol/errors.js';
import { quote } from '../../protocol/json.js';
import { takeCrash } from '../crashes.js';
import { asReceived } from '../report.js';
import { compareEmissions, compareLifetimes, marblesOf, type Match } from './comparison.js';
import { type Emission, emissionsOf, type Lifetime, lifetimeOf } from './diagram.js';
import { fits, fitsMessage } from './matching.js';
import { type Delay, sourcesOn } from './sources.js';
import type { MarbleExpectation, MarbleHelpers } from './types.js';

/** Describes a mismatch, if there is one. */
type Compare = () => string | undefined;

/** The helpers of one test, and the expectations that it has made with them. It is the same on either clock. */
export class Script {
  readonly helpers: Omit<MarbleHelpers, 'flush'>;
  /** The time of the last mark in any expectation. */
  lastFrame = 0;
  /** One for each `toBe()` that has not been checked. Its `site` has the stack of that call. */
  private readonly checks: { compare: Compare; site: Error }[] = [];
  /** The expectations that have not been checked. */
  private expectations: { isOpen(): boolean; hasDiagram: boolean }[] = [];
  private finished = false;

  constructor(private readonly delay: Delay) {
    takeCrash(); // It would be an earlier test's.
    this.helpers = {
      ...sourcesOn(delay),
      time(diagram) {
        const end = emissionsOf(diagram).find(({ notification }) => notification.kind === 'C');
        if (!end) throw new TypeError('time: the diagram has no |.');
        return end.frame;
      },
      expectMessages: (source, subscription) =>
        this.expectStream(observable(source).pipe(map(asReceived)), subscription, fitsMessage),
      expectObservable: (source, subscription) =>
        this.expectStream(observable(source), subscription, (actual, expected) => fits(actual, expected, false)),
      expectSubscriptions: (lifetimes) => this.expectLifetimes(lifetimes),
    };
  }

  /** Whether an expectation still watches a stream that has not ended. */
  get open(): boolean {
    return this.expectations.some((expectation) => expectation.isOpen());
  }

  /** Checks each diagram that has been given, once. A failure has the stack of its `toBe()`. */
  check(): void {
    this.expectations = this.expectations.filter(({ hasDiagram }) => !hasDiagram);
    for (const { compare, site } of this.checks.splice(0)) {
      const mismatch = compare();
      if (!mismatch) continue;
      const crash = takeCrash();
      const masked = crash ? `\n\nThe server masked this error: ${messageOf(crash.cause)}` : '';
      const failure = new Error(mismatch + masked, crash);
      failure.stack = site.stack?.replace(/^Error.*/, () => String(failure));
      throw failure;
    }
  }

  /** The check at the end of the test. */
  finish(): void {
    this.finished = true;
    this.check();
    if (this.expectations.length > 0) throw new TypeError('An expectation has no toBe(), so it checks nothing.');
  }

  private expectStream(source: Observable<unknown>, subscription: string | undefined, match: Match): MarbleExpectation {
    const { subscribedFrame, unsubscribedFrame } = lifetimeOf(subscription);
    const actual: Emission[] = [];
    const expectation = this.expect(
      () => !recording.closed,
      (...diagram: Parameters<MarbleExpectation['toBe']>) => {
        const expected = marblesOf(match, ...diagram);
        this.extendTo(expected.at(-1)?.frame ?? 0);
        return () => compareEmissions(actual, expected);
      },
    );
    const recording = this.delay(subscribedFrame < Infinity ? subscribedFrame : 0)
      .pipe(switchMap(() => source.pipe(materialize())))
      .subscribe((notification) => actual.push({ frame: asyncScheduler.now(), notification }));
    if (unsubscribedFrame < Infinity) this.delay(unsubscribedFrame).subscribe(() => recording.unsubscribe());
    this.extendTo(asyncScheduler.now() + subscribedFrame, asyncScheduler.now() + unsubscribedFrame);
    return expectation;
  }

  private expectLifetimes(actual: readonly Lifetime[]): ReturnType<MarbleHelpers['expectSubscriptions']> {
    if (!Array.isArray(actual)) {
      throw new TypeError('expectSubscriptions: expected the subscriptions of a cold or a hot source.');
    }
    return this.expect(
      () => actual.some(({ unsubscribedFrame }) => unsubscribedFrame === Infinity),
      (diagrams: string | string[]) => {
        const lifetimes = [diagrams].flat().map((diagram) => lifetimeOf(diagram));
        const expected = lifetimes.filter(({ subscribedFrame }) => subscribedFrame < Infinity);
        for (const { subscribedFrame, unsubscribedFrame } of expected)
          this.extendTo(subscribedFrame, unsubscribedFrame);
        return () => compareLifetimes(actual, expected);
      },
    );
  }

  /** Registers an expectation. `parse` gets the arguments of its `toBe()`. */
  private expect<Args extends unknown[]>(
    isOpen: () => boolean,
    parse: (...args: Args) => Compare,
  ): { toBe(...args: Args): void } {
    if (this.finished) throw new TypeError("An expectation came after the test's end, so it checks nothing.");
    const expectation = { isOpen, hasDiagram: false };
    this.expectations.push(expectation);
    const toBe = (...args: Args): void => {
      if (this.finished) throw new TypeError("A toBe() came after the test's end, so it checks nothing.");
      const site = new Error();
      Error.captureStackTrace?.(site, toBe);
      this.checks.push({ compare: parse(...args), site });
      expectation.hasDiagram = true;
    };
    return { toBe };
  }

  private extendTo(...frames: number[]): void {
    this.lastFrame = Math.max(this.lastFrame, ...frames.filter(Number.isFinite));
  }
}

function observable<T>(source: Observable<T>): Observable<T> {
  if (isObservable(source)) return source;
  throw new TypeError(`marbles: expected an Observable, such as server.handle(call), but got ${quote(source)}.`);
}
