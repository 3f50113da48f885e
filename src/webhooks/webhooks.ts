import { createHash } from 'node:crypto';
import { type AuthInfo, type Context, McpError } from 'mcp-rx';
import type { WebhookDelivery } from 'mcp-rx/events';
import type { StoredSubscription } from '../events/store.js';
import { asyncScheduler, Subscription } from 'rxjs';
import { guardedFetch } from '../outbound/guarded-fetch.js';
import { arrayOf, checkOptions, COUNT, FUNCTION, HTTP_URL } from '../protocol/checks.js';
import { INVALID_PARAMS } from '../protocol/errors.js';
import { FORBIDDEN, NOT_FOUND, RESOURCE_EXHAUSTED, UNSUPPORTED } from '../common/events.js';
import { restoreArguments } from '../protocol/integers.js';
import { type Fields, sortedJson, stringifyJson } from '../protocol/json.js';
import { deliverAll } from './assignments.js';
import { memorySubscriptions, type Progress, type WebhookRequest } from './records.js';
import { type Fetch, isSecret } from './sender.js';
import { verifier } from './verification.js';

/** Where webhooks may go, and how many subscriptions there may be. */
export interface WebhookOptions {
  /** Origins that may use `http:` and private addresses, such as `http://localhost:4000`. */
  readonly trustedOrigins?: readonly string[];
  /** Sends the requests, for a test or an egress proxy. It replaces the address check, the timeout and the size limit. */
  readonly fetch?: Fetch;
  /** Default: 10,000. */
  readonly maxSubscriptions?: number;
  /** Default: 100. */
  readonly maxPerSubject?: number;
}

interface Params {
  readonly name: string;
  readonly arguments?: Fields | null;
  readonly delivery: { readonly mode?: string; readonly url: string; readonly secret: string };
  readonly ttlMs?: number | null;
}

const HOUR_MS = 3600_000;
/** How long the old secret also signs after a rotation. */
const ROTATION_MS = 300_000;
/** Bounds the URL and the arguments, which are stored. */
const MAX_REQUEST_CHARS = 8192;

/** Turns on webhook delivery. Give it to `mcpEvents` as its `webhooks`. */
export function webhooks(options: WebhookOptions = {}): WebhookDelivery {
  const rules = { trustedOrigins: arrayOf(HTTP_URL), fetch: FUNCTION, maxSubscriptions: COUNT, maxPerSubject: COUNT };
  checkOptions('webhooks', options, rules);
  const { trustedOrigins = [], fetch = guardedFetch({ trustedOrigins }) } = options;
  const limits = { total: options.maxSubscriptions ?? 10_000, perOwner: options.maxPerSubject ?? 100 };
  const trusted = trustedOrigins.map((origin) => new URL(origin).origin);
  const verify = verifier(fetch);

  function checkDelivery({ delivery: { mode = 'webhook', url, secret }, arguments: args }: Params): void {
    const refuse = (message: string): never => {
      throw new McpError(INVALID_PARAMS, message);
    };
    if (mode !== 'webhook')
      throw new McpError(UNSUPPORTED, 'delivery.mode must be "webhook".', { feature: 'deliveryMode', value: mode });
    if (url.length + stringifyJson(args ?? {}).length > MAX_REQUEST_CHARS)
      refuse(`delivery.url and arguments may have ${MAX_REQUEST_CHARS} characters together.`);
    const { protocol, origin, username, password } = URL.canParse(url)
      ? new URL(url)
      : refuse('delivery.url is no URL.');
    if (protocol !== 'https:' && !trusted.includes(origin)) refuse('delivery.url must use https.');
    if (username || password) refuse('delivery.url must have no user name or password.');
    if (!isSecret(secret)) refuse('delivery.secret must be "whsec_" and the base64 of 24 to 64 bytes.');
  }

  return {
    start(host, shared, ready$) {
      const lifetime = new Subscription();
      const store = shared ?? memorySubscriptions(lifetime);
      const seal = async (request: WebhookRequest, id: string): Promise<string> =>
        shared ? host.seal(stringifyJson(request), `webhook ${id}`) : stringifyJson(request);
      const open = async ({ id, request: text }: StoredSubscription): Promise<WebhookRequest> => {
        const json = shared ? await host.open(text, `webhook ${id}`) : text;
        const request = restoreArguments(JSON.parse(json) as WebhookRequest, json);
        const { auth, account } = request;
        if (account) {
          auth.providerToken = () => host.providerToken(account);
          auth.isRevoked = (scopes) => host.isRevoked(account, auth.token ?? '', scopes);
        }
        return request;
      };
      lifetime.add(deliverAll(store, open, ready$, host, fetch).subscribe());

      return {
        async subscribe(given, context, seek) {
          const params = given as unknown as Params;
          const { id, auth } = identify(params, context);
          checkDelivery(params);
          const { url, secret } = params.delivery;
          const start = await seek();
          const stored = await store.get(id);
          // One that a retired stateSecret has sealed is verified again, and replaced.
          const before = stored && (await open(stored).catch(() => undefined));
          if (!before) await verify(auth.subject, { subscriptionId: id, url, secrets: [secret] }, context.signal);

          const now = asyncScheduler.now();
          // A subscription in memory is lost in a restart, and only its next refresh restores it.
          const longestMs = shared ? 24 * HOUR_MS : HOUR_MS;
          const askedMs = params.ttlMs === null ? Infinity : Math.max(params.ttlMs ?? HOUR_MS, 1000);
          const ttlMs = Math.max(1, Math.floor(Math.min(askedMs, longestMs, (auth.expiresAt ?? Infinity) - now)));
          const rotated = before && before.secret !== secret;
          const previous = rotated ? { secret: before.secret, until: now + ROTATION_MS } : before?.previous;
          const { client, protocolVersion } = context.call;
          const asked = { name: params.name, arguments: params.arguments ?? {}, url, secret, previous };
          const request = await seal(
            { ...asked, auth, account: auth.providerToken?.account, client, protocolVersion },
            id,
          );
          const progress = stored?.progress ?? JSON.stringify({ cursor: start.cursor });
          if (!(await store.put({ id, request, progress, owner: digest(auth.subject), ttlMs }, limits))) {
            const message = `A subject may have ${limits.perOwner} webhook subscriptions, and the server ${limits.total}.`;
            throw new McpError(RESOURCE_EXHAUSTED, message, { limit: 'subscriptions' });
          }

          const granted = { id, refreshBefore: new Date(now + ttlMs).toISOString() };
          if (!stored) return { ...granted, ...start };
          const { cursor, lastError = null, ...status } = JSON.parse(progress) as Progress;
          return { ...granted, cursor, truncated: false, deliveryStatus: { active: true, lastError, ...status } };
        },

        async unsubscribe(params, context) {
          if (await store.delete(identify(params as unknown as Params, context).id)) return;
          throw new McpError(NOT_FOUND, 'There is no subscription with this name, arguments and URL.', {
            kind: 'subscription',
          });
        },

        close: () => lifetime.unsubscribe(),
      };
    },
  };
}

/** A subscription is its subject, URL, event type and arguments. */
function identify({ name, arguments: args, delivery }: Params, { auth }: Context): { id: string; auth: AuthInfo } {
  if (!auth) throw new McpError(FORBIDDEN, 'Webhook subscriptions need an authenticated caller.');
  return { id: `sub_${digest(sortedJson([auth.subject, delivery.url, name, args ?? {}]))}`, auth };
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}
