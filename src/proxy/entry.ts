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
import { type Fields, isObject, withoutUndefined } from '../protocol/json.js';
import type { ProxyLimits, UpstreamOptions } from './options.js';
import { EXCLUDE_KEYS, filterKeyError, INCLUDE_KEYS, mergeToolLists } from './tool-filter.js';

const ASKS = ['elicitation', 'sampling', 'roots'];

const isScalar = (value: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof value);
const isHeader = ([name, value]: [string, unknown]): boolean =>
  /^[\w!#$%&'*+.^`|~-]+$/.test(name) && typeof value === 'string' && /^[\t -~\x80-\xff]*$/.test(value);
export const isHttpUrl = (url: unknown): url is string | URL =>
  (url instanceof URL || typeof url === 'string') && /^\s*https?:/i.test(`${url}`) && URL.canParse(url);

export const HEADERS: Rule = [
  (value) => isObject(value) && !(Symbol.iterator in value) && Object.entries(value).every(isHeader),
  'a plain object of header names and one-line strings',
];

const RULES: Readonly<Record<string, Rule>> = {
  command: NAME,
  args: arrayOf([isScalar, 'a string']),
  env: [(env) => isObject(env) && Object.values(env).every((it) => it == null || isScalar(it)), 'an object of strings'],
  cwd: TEXT,
  headers: [(value) => typeof value === 'function' || HEADERS[0](value), `${HEADERS[1]}, or a function of the call`],
  fetch: FUNCTION,
  prefix: TEXT,
  share: FLAG,
  instructions: FLAG,
  asks: arrayOf([(kind) => ASKS.includes(kind as string), `one of ${ASKS.join(', ')}`]),
  protocolVersion: VERSION,
  limits: OBJECT,
  disabled: FLAG,
};
const FILTER_RULES = Object.fromEntries([...INCLUDE_KEYS, ...EXCLUDE_KEYS].map((key) => [key, arrayOf(TEXT)]));

export const LIMIT_RULES: Record<keyof ProxyLimits, Rule> = {
  connections: COUNT,
  idleMs: DURATION,
  startMs: DURATION,
  pingMs: DURATION,
  silenceMs: DURATION,
  answerMs: DURATION,
  ...CLIENT_LIMITS,
};

/** Validates one upstream's entry, and gives it without unknown keys and aliases. Each error begins with `label`. */
export function checkEntry(label: string, name: string, entry: Fields): UpstreamOptions {
  // Editors add keys of their own, and write null for what is unset.
  const pick = (rules: Readonly<Record<string, Rule>>): Fields => {
    const known = Object.fromEntries(Object.keys(rules).map((key) => [key, entry[key] ?? undefined]));
    checkOptions(label, known, rules);
    return known;
  };
  const problem = filterKeyError(entry);
  if (problem) throw new TypeError(`${label}: ${problem}`);
  const given = { ...pick(RULES), ...mergeToolLists(pick(FILTER_RULES)) };
  checkOptions(`${label}: limits`, entry.limits ?? {}, LIMIT_RULES);
  const url = checkUrl(label, entry.url ?? entry.serverUrl ?? entry.httpUrl);
  if (!entry.command !== !url) return withoutUndefined({ ...given, url });
  const nested = /^(mcp)?servers$/i.test(name) ? ` Pass the file's ${name}, not the whole file.` : '';
  throw new TypeError(`${label} needs a command or a url, but has ${url ? 'both' : 'neither'}.${nested}`);
}

/** Its errors do not quote the URL, which may contain a key. */
function checkUrl(label: string, url: unknown): string | undefined {
  if (url == null) return undefined;
  if (!isHttpUrl(url)) throw new TypeError(`${label}: url must be an http or https URL.`);
  const { username, password } = new URL(url);
  if (username || password) throw new TypeError(`${label} has credentials in its url. They go in headers.`);
  return `${url}`.trim();
}
