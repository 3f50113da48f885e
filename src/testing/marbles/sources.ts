import { asyncScheduler, defer, dematerialize, finalize, map, merge, NEVER, type Observable, Subject } from 'rxjs';
import { emissionsOf, type Lifetime } from './diagram.js';
import type { MarbleHelpers, MarbleSource } from './types.js';

/** Emits after `ms` of virtual time, and after the actions already scheduled for that frame. */
export type Delay = (ms: number) => Observable<unknown>;

/** The helpers that make an Observable of a diagram. */
export function sourcesOn(delay: Delay): Pick<MarbleHelpers, 'cold' | 'hot'> {
  const play = (diagram: string, values?: object, error?: unknown): Observable<unknown> => {
    const notifications = emissionsOf(diagram, values, error)
      .filter(({ frame }) => frame >= 0) // Emissions before a `^` have negative frames.
      .map(({ frame, notification }) => delay(frame).pipe(map(() => notification)));
    return merge(...notifications, NEVER).pipe(dematerialize());
  };
  return {
    cold(diagram, values, error) {
      if (diagram.includes('^')) throw new TypeError('cold: only the diagram of a hot source can have a ^.');
      return logSubscriptions(play(diagram, values, error));
    },
    hot(diagram, values, error) {
      const source$ = play(diagram, values, error);
      const subject = new Subject<unknown>();
      // It starts with the clock, so that the expectations of frame 0 subscribe before it emits.
      delay(0).subscribe(() => source$.subscribe(subject));
      return logSubscriptions(subject);
    },
  };
}

function logSubscriptions(source$: Observable<unknown>): MarbleSource<never> {
  const subscriptions: Lifetime[] = [];
  const logged$ = defer(() => {
    const lifetime = { subscribedFrame: asyncScheduler.now(), unsubscribedFrame: Infinity };
    subscriptions.push(lifetime);
    return source$.pipe(finalize(() => (lifetime.unsubscribedFrame = asyncScheduler.now())));
  });
  return Object.assign(logged$ as Observable<never>, { subscriptions });
}
