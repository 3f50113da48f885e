import type { Subject } from 'rxjs';
import type { Announcement } from '../definitions/call.js';
import type { Eventually } from '../protocol/eventually.js';
import type { McpServer } from '../server/server.js';
import type { SessionEvent } from './events.js';
import type { Limits } from './limits.js';
import type { Session, SessionOwner, SessionRecord } from './session.js';
import type { ResumeLimit } from './streams/resume-limit.js';

/** Where a handler's sessions live. `redisStore()` makes one. */
export interface SessionStore {
  /** Is called by the handler. What it takes and gives is not public yet. */
  open(context: never): unknown;
}

/** The handler's options that concern sessions and calls. */
export interface SessionSettings {
  readonly limits: Limits;
  readonly sessionTtlMs: number;
  readonly maxSessions: number;
  /** With `evict`, a full store first ends the longest-idle session that has no running call. */
  readonly whenFull?: 'refuse' | 'evict';
  /** Newest first. */
  readonly protocolVersions: readonly string[];
  readonly sessionId?: () => string;
  readonly persistent?: boolean;
  /** Where signing in is optional, the first subject that signs in on an anonymous session adopts it. */
  readonly auth?: { readonly optional?: boolean };
}

/** What a store is given by the transport that opens it. */
export interface StoreContext extends SessionOwner {
  readonly server: McpServer;
  readonly settings: SessionSettings;
  readonly resumeLimit: ResumeLimit;
  readonly events: { next(event: SessionEvent): void };
  /** What other instances announce. A shared store feeds it. */
  readonly remoteAnnouncements$: Subject<Announcement>;
}

/** One transport's access to its sessions. A store that cannot be reached throws a `Refusal` whose reason is `store`. */
export interface Store {
  /** How many are open; in a shared store, as last read. */
  readonly count: number;
  /** Opens a session, unless the store is `full` or its id is `taken`. The caller releases it. */
  open(record: SessionRecord): Eventually<Session | 'full' | 'taken'>;
  /** The session, renewed, if it exists and belongs to `subject` or is adopted by it. The caller releases it. */
  find(id: string, subject: string | undefined): Eventually<Session | undefined>;
  /** Makes sure that `remoteAnnouncements$` is fed, if there are other instances. */
  subscribeToInstances?(): Eventually<void>;
  /** Ends this process's calls and streams. It may be used again afterwards. */
  close(): Eventually<void>;
}
