import { isObject, withoutUndefined } from '../protocol/json.js';
import { REVISIONS, VERSIONS } from '../protocol/revisions.js';
import { arrayOf, checkOptions, COUNT, DURATION, FLAG, FUNCTION, OBJECT, type Rule } from '../protocol/checks.js';
import { checkAuthOption, type McpAuth } from './checks/auth.js';
import { spellingsOf } from './checks/origin.js';
import { type Limits, limitsOf } from '../session/limits.js';
import type { SessionStore } from '../session/store.js';

/** How a handler serves. An option that is unknown or has a bad value throws. */
export interface McpHttpOptions {
  /** Browser origins beside the endpoint's own, such as `https://app.example.com`. `'*'` allows any. */
  readonly allowedOrigins?: readonly string[];
  /** Answer as JSON. What the server sends meanwhile waits for the session's GET stream. */
  readonly json?: boolean;
  /** How long a session lasts without a request. Default: 30 minutes. May be `Infinity`. */
  readonly sessionTtlMs?: number;
  /** A new session past it gets 503, as does a `subscriptions/listen` past as many of those. Default: 1,000. */
  readonly maxSessions?: number;
  /** At `maxSessions`, `'evict'` ends the longest-idle session that has no running call. Default: `'refuse'`, with 503. */
  readonly whenFull?: 'refuse' | 'evict';
  /** Makes session ids, which must be hard to guess. Default: a random UUID. */
  readonly sessionId?: () => string;
  /** How long a stream may be quiet before it gets an SSE comment. Default: 5 s, as Bun cuts at 10. */
  readonly keepAliveMs?: number | false;
  /** The revisions to serve. Default: all. */
  readonly protocolVersions?: readonly string[];
  /** For serverless hosts: no sessions in any revision. */
  readonly stateless?: boolean;
  /**
   * Whether the host keeps running between requests, which tasks and parked calls need. Default: false on Cloudflare's
   * runtime and on AWS Lambda, and true elsewhere.
   */
  readonly persistent?: boolean;
  readonly limits?: Partial<Limits>;
  readonly auth?: McpAuth;
  /** Where sessions live. Default: this process's memory. */
  readonly store?: SessionStore;
}

type Optional = 'auth' | 'store' | 'sessionId' | 'whenFull';

/** The options, checked and with their defaults. */
export interface Settings extends Required<Omit<McpHttpOptions, Optional>>, Pick<McpHttpOptions, Optional> {
  readonly limits: Limits;
  /** Without sessions it takes POST alone. */
  readonly hasSessions: boolean;
}

const RULES: Record<keyof McpHttpOptions, Rule> = {
  allowedOrigins: arrayOf([
    (origin) => typeof origin === 'string' && /^(\*|[a-z][\w+.-]*:\/\/[^\s/?#*]+\/?)$/i.test(origin),
    "'*' or an origin such as https://app.example.com, with no path and no wildcard",
  ]),
  json: FLAG,
  sessionTtlMs: DURATION,
  maxSessions: COUNT,
  whenFull: [(choice) => choice === 'refuse' || choice === 'evict', "'refuse' or 'evict'"],
  sessionId: FUNCTION,
  keepAliveMs: [(ms) => ms === false || DURATION[0](ms), `false or ${DURATION[1]}`],
  protocolVersions: [
    (versions) =>
      Array.isArray(versions) && versions.length > 0 && versions.every((version: string) => VERSIONS.includes(version)),
    `an array of one or more of ${VERSIONS.join(', ')}`,
  ],
  stateless: FLAG,
  persistent: FLAG,
  limits: OBJECT,
  auth: OBJECT,
  store: [(store) => isObject(store) && typeof store.open === 'function', 'what redisStore() returns'],
};

export function settingsOf(options: McpHttpOptions): Settings {
  const { allowedOrigins = [], protocolVersions = VERSIONS, limits, auth, store } = options ?? {};
  checkOptions('mcpHttpHandler', options, RULES);
  if (auth) checkAuthOption(auth);
  if (store && options.stateless)
    throw new TypeError('mcpHttpHandler: stateless leaves no sessions for a store. Drop one of the two.');

  const revisions = REVISIONS.filter(({ version }) => protocolVersions.includes(version));
  return {
    json: false,
    sessionTtlMs: 30 * 60_000,
    maxSessions: 1000,
    keepAliveMs: 5000,
    stateless: false,
    persistent: !isServerless(),
    ...withoutUndefined({ ...options }),
    allowedOrigins: allowedOrigins.flatMap(spellingsOf),
    protocolVersions: revisions.map(({ version }) => version),
    hasSessions: !options.stateless && revisions.some(({ sessions }) => sessions),
    limits: limitsOf('mcpHttpHandler', limits),
  };
}

function isServerless(): boolean {
  // On Deno, reading the environment needs a permission.
  return (
    globalThis.navigator?.userAgent === 'Cloudflare-Workers' ||
    (!('Deno' in globalThis) && !!globalThis.process?.env?.AWS_LAMBDA_FUNCTION_NAME)
  );
}
