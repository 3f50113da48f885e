import type { ClientDescription } from '../definitions/call.js';

/** What happens to sessions and their streams, which no call sees. */
export type SessionEvent =
  | {
      readonly type: 'session-opened';
      readonly sessionId: string;
      readonly protocolVersion: string;
      readonly client: ClientDescription;
      readonly subject?: string;
    }
  | {
      readonly type: 'session-closed';
      readonly sessionId: string;
      readonly reason: CloseReason;
      /** How long it was open, if its store knows. */
      readonly durationMs?: number;
    }
  | { readonly type: 'dropped'; readonly sessionId?: string; readonly reason: DropReason; readonly count: number };

/** Why a session ended. */
export type CloseReason = 'deleted' | 'expired' | 'evicted' | 'closed';

/** The entry of `limits` that made messages go before they were sent. */
export type DropReason = 'unreadBytes' | 'resumeBytes' | 'resumeMs' | 'heldBytes';

/** The error that a call gets when its session ends. */
export const ABORTED: Readonly<Record<CloseReason, string>> = {
  deleted: 'The session was deleted before the call ended. It may have run.',
  expired: 'The session expired before the call ended. It may have run.',
  evicted: 'The session was ended to make room for another. The call may have run.',
  closed: 'The server shut down before the call ended. It may have run in part.',
};
