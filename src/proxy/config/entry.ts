import * as util from 'node:util';
import { type Fields, isObject, withoutUndefined } from '../../protocol/json.js';
import { checkEntry, isHttpUrl } from '../entry.js';
import { EXCLUDE_KEYS, filterKeyError, INCLUDE_KEYS } from '../tool-filter.js';
import { expand, pathFrom, readText, type Scope } from './variables.js';

const USED_KEYS = [
  ...['command', 'args', 'env', 'cwd', 'url', 'httpUrl', 'serverUrl', 'headers', 'openapi', 'baseUrl', 'include'],
  ...['prefix', 'share', 'asks', 'instructions', 'protocolVersion', 'limits', ...INCLUDE_KEYS, ...EXCLUDE_KEYS],
];
/** These only concern the editor that wrote them, or are read before the others. */
const OTHER_KEYS = [
  ...['type', 'transport', 'transportType', 'disabled', 'enabled', 'envFile', 'sandboxEnabled', 'timeout'],
  ...['name', 'description', 'version', 'gallery', 'dev', 'trust', 'autoApprove', 'alwaysAllow'],
];

export function unknownKeys(written: Fields): string[] {
  return Object.keys(written).filter((key) => !USED_KEYS.includes(key) && !OTHER_KEYS.includes(key));
}

/** Converts an entry of any editor to the options of an upstream or an API. It throws if the entry is unusable. */
export function entryOf(name: string, given: Fields, fileScope: Scope): Fields {
  // Cline can nest the command or the URL.
  const written = isObject(given.transport) ? { ...given, ...given.transport } : given;
  if (written.sandboxEnabled === true) throw new Error('it asks for a sandbox, which only VS Code provides');
  const problem = filterKeyError(written);
  if (problem) throw new Error(problem);
  const base = fileScope.workspace ?? fileScope.folder;
  const fileEnv =
    written.envFile == null ? undefined : readEnvFile(expand(written.envFile, 'envFile', fileScope), base);
  const scope = { ...fileScope, env: { ...fileEnv, ...fileScope.env } };
  const used = Object.entries(written).filter(([key, value]) => USED_KEYS.includes(key) && value != null);
  const entry = Object.fromEntries(used.map(([key, value]) => [key, expand(value, key, scope)]));
  const { openapi, baseUrl, include, cwd, env = {}, headers } = entry;

  const options: Fields = {
    ...entry,
    // In Gemini CLI, `httpUrl` takes precedence.
    url: entry.httpUrl ?? entry.url ?? entry.serverUrl,
    ...(isObject(headers) && { headers: headersOf(headers) }),
    ...(typeof cwd === 'string' && { cwd: pathFrom(base, cwd) }),
    ...(fileEnv && isObject(env) && { env: { ...fileEnv, ...env } }),
  };
  if (openapi === undefined) return checkEntry('the entry', name, options);
  if (typeof openapi !== 'string') throw new Error('"openapi" must be the path of a file');
  if (options.command ?? options.url) throw new Error('"openapi" cannot go with a command or a url. Use "baseUrl"');
  if (baseUrl !== undefined && !isHttpUrl(baseUrl)) throw new Error('"baseUrl" must be an http or https URL');
  const checked = checkEntry('the entry', name, { ...options, url: baseUrl ?? 'http://localhost' });
  return withoutUndefined({ ...checked, url: undefined, openapi: pathFrom(scope.folder, openapi), baseUrl, include });
}

function headersOf(headers: Fields): Fields {
  const present = Object.entries(headers).filter(([, value]) => value !== null);
  return Object.fromEntries(
    present.map(([name, value]) => [name, typeof value === 'object' ? value : `${value as string}`]),
  );
}

function readEnvFile(path: unknown, base: string): Record<string, string> {
  if (typeof path !== 'string') throw new Error('"envFile" must be the path of a file');
  try {
    // Through the namespace, so that the module still loads before Node 20.12.
    return util.parseEnv(readText(pathFrom(base, path))) as Record<string, string>;
  } catch (cause) {
    throw new Error(`its envFile cannot be read: ${(cause as Error).message}`, { cause });
  }
}
