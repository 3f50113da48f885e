import type { Kind, McpCall } from 'mcp-rx';

/**
 * What happens to the upstreams. `upstream` is the name that you gave one. Later releases may add types.
 *
 * - `up`: a connection is open, and its lists are read. It is `shared` unless it is a caller's own.
 * - `down`: a connection has ended or could not be opened. It is tried again in `retryMs`.
 * - `failed`: a call got no usable response. Its caller gets less detail than `error` has.
 * - `left-out`: a definition, or a whole list, could not be used.
 * - `collision`: the name or URI `key` is taken, so this upstream's definition is left out.
 * - `skipped`: the upstream sent something that belongs to no call and is unusable, such as a line that is not JSON.
 * - `stderr`: a child process wrote a line there. It is the child's own text, so log it as data.
 */
export type ProxyEvent = { readonly upstream: string } & UpstreamEvent;

export type UpstreamEvent =
  | { readonly type: 'up'; readonly shared: boolean; readonly protocolVersion: string }
  | { readonly type: 'down'; readonly shared: boolean; readonly error: Error; readonly retryMs: number }
  | { readonly type: 'failed'; readonly error: Error; readonly call: FailedCall }
  | { readonly type: 'left-out' | 'skipped'; readonly error: Error }
  | { readonly type: 'collision'; readonly kind: Kind | 'event'; readonly key: string; readonly keptBy: string }
  | { readonly type: 'stderr'; readonly line: string };

/** The call of a `failed` event. `name` is the listed name of its tool or prompt, or its URI. */
type FailedCall = Pick<McpCall, 'id' | 'method' | 'name' | 'sessionId'> & { readonly subject?: string };

/** The health of one upstream. */
export interface UpstreamStatus {
  /** An upstream with per-caller credentials is `starting` until its first caller comes. */
  readonly state: 'starting' | 'up' | 'down' | 'needs-login';
  /** When it entered that state, in milliseconds since 1970. */
  readonly since: number;
  /** Why it is down. It may hold a URL or a child's stderr. */
  readonly error?: string;
  /** How many of its tools are served. */
  readonly tools: number;
  /** How many connections are open. For a command, each is a process. */
  readonly connections: number;
}
