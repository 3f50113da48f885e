import type { McpCall } from 'mcp-rx';
import type { ClientLimits } from 'mcp-rx/client';
import { checkOptions, FUNCTION, OBJECT } from '../protocol/checks.js';
import { andThen, type Eventually } from '../protocol/eventually.js';
import { type Fields, isObject, quote, sortedJson, withoutUndefined } from '../protocol/json.js';
import { Accounts } from './accounts/accounts.js';
import { perUserOptions } from './accounts/options.js';
import { checkEntry, HEADERS, LIMIT_RULES } from './entry.js';
import { defaultPrefix } from './lists/names.js';
import type { ProxyLimits, ProxyOptions, UpstreamOptions } from './options.js';
import { type ToolFilter, toolFilter } from './tool-filter.js';

/** What one caller's requests to an upstream are sent with. */
export interface Credentials {
  readonly headers?: Readonly<Record<string, string>>;
  readonly fetch?: UpstreamOptions['fetch'];
  /** Stands for the caller's own token. A list that was read for one token is not shown to another. */
  readonly token?: string;
}

type TransportOption = 'command' | 'args' | 'env' | 'cwd' | 'url' | 'headers' | 'fetch' | 'protocolVersion';
type KeptOptions = Pick<UpstreamOptions, TransportOption | 'share' | 'asks' | 'instructions'>;

/** An upstream's options, checked and with their defaults. */
export interface Settings extends KeptOptions, ToolFilter, Pick<ProxyOptions, 'map'> {
  readonly name: string;
  readonly prefix: string;
  readonly limits: ClientLimits & typeof DEFAULT_LIMITS & { readonly connections: number };
  /** Two entries that are the same have equal items here. */
  readonly identity: readonly unknown[];
  /** With it, each caller has a connection and lists of its own. */
  readonly credentials?: (call: McpCall) => Eventually<Credentials>;
  /** With `oauth.perUser`, it supplies `credentials`. */
  readonly accounts?: Accounts;
}

const DEFAULT_LIMITS = {
  idleMs: 30 * 60_000,
  startMs: 10_000,
  pingMs: 4000,
  silenceMs: 10 * 60_000,
  answerMs: 10 * 60_000,
  connectMs: 60_000,
} satisfies ProxyLimits;

/** The settings of the upstreams that are not disabled. A bad option throws, and names its upstream. */
export function settingsOf(upstreams: unknown, options: ProxyOptions): Settings[] {
  checkOptions('proxy', options, { map: FUNCTION, limits: OBJECT });
  checkOptions('proxy: limits', options.limits ?? {}, LIMIT_RULES);
  if (!isObject(upstreams)) {
    throw new TypeError(`proxy: expected an object of upstreams by name, but got ${quote(upstreams)}.`);
  }
  return Object.entries(upstreams).flatMap(([name, entry]) => {
    const label = `proxy: the upstream ${quote(name)}`;
    if (!isObject(entry)) throw new TypeError(`${label} must be an object, but it is ${quote(entry)}.`);
    return entry.disabled === true || entry.enabled === false ? [] : [withDefaults(label, name, entry, options)];
  });
}

function withDefaults(label: string, name: string, entry: Fields, options: ProxyOptions): Settings {
  const given = checkEntry(label, name, entry);
  const { url, headers, fetch, prefix = defaultPrefix(name) } = given;
  const oauth = perUserOptions(label, entry);
  const accounts = oauth && new Accounts({ name, prefix, url: new URL(url!).href, fetch }, oauth);
  const headersOf = url && typeof headers === 'function' ? headers : undefined;
  const fromHeaders = (call: McpCall): Eventually<Credentials> =>
    andThen(headersOf!(call), (values) => {
      if (!HEADERS[0](values)) throw new TypeError(`proxy: the headers of ${quote(name)} must give ${HEADERS[1]}.`);
      return { headers: values };
    });
  const limits = { ...withoutUndefined({ ...options.limits }), ...withoutUndefined({ ...given.limits }) };
  return {
    ...given,
    ...toolFilter(given, prefix),
    name,
    prefix,
    map: options.map,
    limits: { ...DEFAULT_LIMITS, connections: url ? 1000 : 100, ...limits },
    identity: [sortedJson([given, { ...oauth, store: undefined }]), fetch, headersOf, oauth?.store],
    accounts,
    credentials: accounts ? (call) => accounts.credentials(call) : headersOf && fromHeaders,
  };
}
