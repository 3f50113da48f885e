import { Stream, type StreamOwner } from '../../session/streams/stream.js';
import type { RequestId } from '../../protocol/messages.js';
import { fromEntry, OWN } from '../scripts/format.js';
import type { Positioned, StreamState } from '../scripts/sync.js';
import type { Watcher } from './watcher.js';

/** How long an instance has to list a new stream, and to take its lease again after an outage. */
const GRACE_MS = 3000;

const CALL_LOST =
  'The instance that ran the call has stopped, or the response is no longer held (limits.resumeMs). The call may have run.';

/** A connection that reads a stream from the session's logs. */
abstract class Follower {
  readonly stream: Stream;

  /** `source` is the stream's name in the logs, and `after` the position there up to which it has read. */
  constructor(
    private readonly owner: StreamOwner,
    name: string,
    seq: number,
    readonly source: string,
    public after: number,
  ) {
    this.stream = new Stream(owner, name).connect(seq);
    this.stream.seq = seq;
  }

  /** Whether its client has nothing to wait for. */
  get finished(): boolean {
    const { ended, reader, unread } = this.stream;
    return ended && !(reader!.finalEvents ?? unread.events).some(({ json }) => json);
  }

  /** Takes its stream's entries, up to `position`. Duplicates are skipped. In a POST's stream, a gap is a loss. */
  take(entries: readonly Positioned[], position: number): void {
    const { stream } = this;
    this.after = position;
    for (const event of entries.map(([position, entry]) => fromEntry(entry, position)).sort((a, b) => a.seq - b.seq)) {
      if (this.source !== OWN) this.owner.dropped(event.seq - stream.seq - 1, 'unreadBytes');
      if (event.seq > stream.seq) stream.add(event);
      else if (event.last) stream.end();
    }
  }
}

/** A GET on the session's own stream. Its instance also delivers the session's announcements, and runs its watches. */
export class Holder extends Follower {
  /** `name` is unique among all connections. `news` is the position of the last announcement that the session has had. */
  constructor(
    owner: StreamOwner,
    stream: string,
    seq: number,
    readonly name: string,
    public news: number,
    readonly watcher: Watcher,
  ) {
    super(owner, stream, seq, OWN, seq);
  }
}

/** A GET that resumes a POST's stream, wherever its calls run. */
export class Resumer extends Follower {
  private missingSince?: number;

  /** `since` is the position at which it took the stream over. */
  constructor(
    owner: StreamOwner,
    stream: string,
    seq: number,
    private requestIds: readonly RequestId[],
    readonly since: number,
  ) {
    super(owner, stream, seq, stream, 0);
  }

  override take(entries: readonly Positioned[], position: number): void {
    super.take(entries, position);
    const answered = entries.flatMap(([, [, kind, key]]) => (kind === 'response' ? [key] : []));
    this.requestIds = this.requestIds.filter((id) => !answered.includes(JSON.stringify(id)));
  }

  /** The instance that opened its stream, and that instance's sequence number at the time. */
  get origin(): readonly [stream: string, instance: string, count: number] {
    const [instance, count = ''] = this.source.split('.')[1]!.split('-');
    return [this.source, instance!, parseInt(count, 36) || 0];
  }

  /**
   * Fails a stream that no instance runs and whose end is not in the logs, so that its client stops waiting. `upMs` is the
   * time since the last outage. Just after one, a live instance may not have renewed its lease yet.
   */
  check(state: StreamState, upMs: number): void {
    if (state === 'running') {
      this.missingSince = undefined;
      return;
    }
    const missingMs = state === 'gone' ? Infinity : Date.now() - (this.missingSince ??= Date.now());
    if (Math.min(missingMs, upMs) >= GRACE_MS) this.abandon(CALL_LOST);
  }

  abandon(message: string): void {
    this.stream.abandon(this.requestIds, message);
  }
}
