import type { Subscription } from 'rxjs';
import type { ResourceUpdates } from '../../definitions/call.js';
import type { ServerNotification } from '../../protocol/messages.js';
import { normalizeUri } from '../../protocol/uri.js';
import type { WatchState } from '../scripts/sync.js';
import type { Watcher } from './watcher.js';

/**
 * A session's resource watches on this instance. One starts where its `resources/subscribe` landed, and moves to the
 * instance that holds the GET stream, so it outlives any instance for as long as the client listens. The old one stops
 * only when the new one runs: for that moment an update may come twice, and none is missed.
 */
export class Watches {
  /** What the session is subscribed to, as of `edition`. */
  readonly uris = new Map<string, { readonly aliases: readonly string[] }>();
  edition = -1;
  /** The latest edition whose every URI is watched here. */
  watched = 0;
  private readonly running = new Map<
    string,
    { readonly aliases: readonly string[]; readonly subscription: Subscription }
  >();
  /** The takeover that is under way. `stopAll` cancels it. */
  private takeover?: object;
  /** The edition of this instance's last change. State from an earlier edition is stale. */
  private changedAt = 0;

  constructor(
    private readonly send: (message: ServerNotification) => void,
    private readonly onWatched: () => void,
  ) {}

  get size(): number {
    return this.running.size;
  }

  subscribed(uri: string, edition: number, updates: ResourceUpdates): void {
    this.changedAt = edition;
    this.start(uri, updates);
  }

  unsubscribed(uri: string, edition: number): void {
    this.changedAt = edition;
    this.stop(uri);
  }

  /** `heldHere`: the latest GET came to this instance. `watcher`: it is still open. */
  update([, edition, watched, uris]: WatchState, heldHere: boolean, watcher: Watcher | undefined): void {
    if (edition < this.changedAt) return;
    if (uris) {
      this.uris.clear();
      this.edition = edition;
      for (const json of uris) this.index(JSON.parse(json) as string);
    }
    if (edition !== this.edition) return;
    const moved = !heldHere && watched === edition;
    for (const uri of this.running.keys()) if (moved || !this.uris.has(uri)) this.stop(uri);
    if (watcher && this.watched < edition && this.uris.size > 0 && !this.takeover) void this.takeOver(edition, watcher);
  }

  stopAll(): void {
    for (const uri of this.running.keys()) this.stop(uri);
    this.watched = 0;
    this.takeover = undefined;
  }

  /** If it cannot start them all, the old watches go on, and the next sync tries again. */
  private async takeOver(edition: number, watcher: Watcher): Promise<void> {
    const takeover = (this.takeover = {});
    let whole = true;
    for (const uri of [...this.uris.keys()].filter((uri) => !this.running.has(uri))) {
      const watched = await watcher(uri);
      if (this.takeover !== takeover) return;
      if (!watched) whole = false;
      else if (this.uris.has(uri)) this.start(uri, watched);
    }
    this.takeover = undefined;
    if (!whole) return;
    this.watched = edition;
    this.onWatched();
  }

  private start(uri: string, { updates$, aliases }: ResourceUpdates): void {
    const before = this.running.get(uri);
    this.running.set(uri, { aliases, subscription: updates$.subscribe(this.send) });
    before?.subscription.unsubscribe();
    if (this.uris.has(uri)) this.index(uri);
  }

  /** Redis has only the URI that the client sent. The canonical one is known while its watch runs here. */
  private index(uri: string): void {
    // A stored `open/../secret` may have been checked against the scopes of `open/{+path}` only.
    const stored = /(\.|%2e){2}/i.test(uri) ? [] : [normalizeUri(uri)];
    const aliases = this.running.get(uri)?.aliases;
    this.uris.set(uri, { aliases: aliases?.length ? aliases : stored });
  }

  private stop(uri: string): void {
    this.running.get(uri)?.subscription.unsubscribe();
    this.running.delete(uri);
  }
}
