import type { McpCall } from 'mcp-rx';
import type { ClientLimits } from 'mcp-rx/client';
import type { spawnServer } from 'mcp-rx/stdio';
import {
  arrayOf,
  checkOptions,
  COUNT,
  DURATION,
  FLAG,
  FUNCTION,
  NAME,
  OBJECT,
  type Rule,
  TEXT,
} from '../protocol/checks.js';
import { CLIENT_LIMITS, VERSION } from '../common/client-rules.js';
import { andThen, type Eventually } from '../protocol/eventually.js';
import { isObject, quote, sortedJson, withoutUndefined } from '../protocol/json.js';
import { Accounts } from './accounts/accounts.js';
import { type PerUserOptions, perUserOptions } from './accounts/options.js';
import { defaultPrefix } from './lists/names.js';
import type { ProxyLimits, ProxyOptions, UpstreamOptions } from './options.js';
import { EXCLUDE_KEYS, filterKeyError, INCLUDE_KEYS, type ToolFilter, toolFilter } from './tool-filter.js';

/** What one caller's requests to an upstream are sent with. */
export interface Credentials {
  readonly headers?: Readonly<Record<string, string>>;
  readonly fetch?: UpstreamOptions['fetch'];
  /** Stands for the caller's own token. A list that was read for one token is not shown to another. */
  readonly token?: string;
}

/** An upstream's options, checked and with their defaults. */
export interface Settings extends ToolFilter, Pick<UpstreamOptions, 'fetch' | 'protocolVersion' | 'asks'> {
  /** Two entries that are the same have equal items here. */
  readonly identity: readonly unknown[];
  readonly headers?: Credentials['headers'];
  /** With it, each caller has a connection and lists of its own. */
  readonly credentials?: (call: McpCall) => Eventually<Credentials>;
  /** With `oauth.perUser`, it supplies `credentials`. */
  readonly accounts?: Accounts;
  readonly name: string;
  readonly target: string | Parameters<typeof spawnServer>[0];
  readonly prefix: string;
  readonly share: boolean;
  readonly instructions: boolean;
  readonly map: ProxyOptions['map'];
  readonly limits: Required<Omit<ProxyLimits, keyof ClientLimits>>;
  readonly clientLimits: ClientLimits & { readonly connectMs: number };
}

const ASKS = ['elicitation', 'sampling', 'roots'];

const isScalar = (value: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof value);
const isHeader = ([name, value]: [string, unknown]): boolean =>
  /^[\w!#$%&'*+.^`|~-]+$/.test(name) && typeof value === 'string' && /^[\t -~\x80-\xff]*$/.test(value);

const HEADERS: Rule = [
  (value) => isObject(value) && !(Symbol.iterator in value) && Object.entries(value).every(isHeader),
  'a plain object of header names and one-line strings',
];

const RULES: Readonly<Record<string, Rule>> = {
  command: NAME,
  args: arrayOf([isScalar, 'a string']),
  env: [(env) => isObject(env) && Object.values(env).every((it) => it == null || isScalar(it)), 'an object of strings'],
  cwd: TEXT,
  url: [
    (url) => (url instanceof URL || typeof url === 'string') && /^\s*https?:/i.test(`${url}`) && URL.canParse(url),
    'an http or https URL',
  ],
  headers: [(value) => typeof value === 'function' || HEADERS[0](value), `${HEADERS[1]}, or a function of the call`],
  fetch: FUNCTION,
  prefix: TEXT,
  share: FLAG,
  instructions: FLAG,
  ...Object.fromEntries([...INCLUDE_KEYS, ...EXCLUDE_KEYS].map((key) => [key, arrayOf(TEXT)])),
  asks: arrayOf([(kind) => ASKS.includes(kind as string), `one of ${ASKS.join(', ')}`]),
  protocolVersion: VERSION,
  limits: OBJECT,
  disabled: FLAG,
};

const LIMIT_RULES: Record<keyof ProxyLimits, Rule> = {
  connections: COUNT,
  idleMs: DURATION,
  startMs: DURATION,
  pingMs: DURATION,
  silenceMs: DURATION,
  answerMs: DURATION,
  ...CLIENT_LIMITS,
};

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
    if (entry.disabled === true || entry.enabled === false) return [];
    const problem = filterKeyError(entry);
    if (problem) throw new TypeError(`${label}: ${problem}`);
    // Editors add keys of their own, write null for what is unset, and have other names for `url`.
    const written = { ...entry, url: entry.url ?? entry.serverUrl ?? entry.httpUrl };
    const known = Object.entries(written).filter(([key, value]) => Object.hasOwn(RULES, key) && value != null);
    const given: UpstreamOptions = Object.fromEntries(known);
    checkOptions(label, given, RULES);
    checkOptions(`${label}: limits`, given.limits ?? {}, LIMIT_RULES);
    const { username, password } = given.url ? new URL(given.url) : { username: '', password: '' };
    if (username || password) throw new TypeError(`${label} has credentials in its url. They go in headers.`);
    if (!given.command !== !given.url)
      return [withAccounts(withDefaults(name, given, options), perUserOptions(label, entry))];
    const nested = /^(mcp)?servers$/i.test(name) ? ` Pass the file's ${name}, not the whole file.` : '';
    throw new TypeError(`${label} needs a command or a url, but has ${given.url ? 'both' : 'neither'}.${nested}`);
  });
}

function withAccounts(settings: Settings, oauth: PerUserOptions | undefined): Settings {
  if (!oauth) return settings;
  const accounts = new Accounts({ ...settings, url: settings.target as string }, oauth);
  const identity = [...settings.identity, sortedJson({ ...oauth, store: undefined }), oauth.store];
  return { ...settings, identity, accounts, credentials: (call) => accounts.credentials(call) };
}

function withDefaults(name: string, given: UpstreamOptions, options: ProxyOptions): Settings {
  const { command, args = [], env = {}, cwd, url, headers, fetch, protocolVersion, share = false, asks } = given;
  const {
    connections = command ? 100 : 1000,
    idleMs = 30 * 60_000,
    startMs = 10_000,
    pingMs = 4000,
    silenceMs = 10 * 60_000,
    answerMs = 10 * 60_000,
    connectMs = 60_000,
    ...others
  }: ProxyLimits = { ...options.limits, ...withoutUndefined({ ...given.limits }) };
  const variables = Object.fromEntries(Object.entries(env).map(([key, value]) => [key, value?.toString()]));
  const prefix = given.prefix ?? defaultPrefix(name);
  const credentials = (call: McpCall): Eventually<Credentials> =>
    andThen((headers as (call: McpCall) => Eventually<Credentials['headers']>)(call), (values) => {
      if (!HEADERS[0](values)) throw new TypeError(`proxy: the headers of ${quote(name)} must give ${HEADERS[1]}.`);
      return { headers: values };
    });
  return {
    name,
    identity: [sortedJson({ ...given, url: url?.toString() }), fetch, typeof headers === 'function' && headers],
    instructions: given.instructions ?? true,
    ...toolFilter(given, prefix),
    share,
    asks,
    protocolVersion,
    map: options.map,
    ...(command
      ? { target: { command, args: args.map(String), env: variables, cwd: cwd || undefined } }
      : { target: new URL(url!).href, fetch, ...(typeof headers === 'function' ? { credentials } : { headers }) }),
    prefix,
    limits: { connections, idleMs, startMs, pingMs, silenceMs, answerMs },
    clientLimits: { connectMs, ...others },
  };
}
