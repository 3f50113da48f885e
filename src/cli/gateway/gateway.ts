import { Console } from 'node:console';
import { watchFile } from 'node:fs';
import { McpServer } from 'mcp-rx';
import { log, type Logger } from 'mcp-rx/operators';
import { type McpProxy, proxy } from 'mcp-rx/proxy';
import { concatMap, debounceTime, type Observable, ReplaySubject } from 'rxjs';
import { LockGuard } from '../lock/guard.js';
import { loadTarget, type Target, type TargetOptions } from '../target.js';
import { messageOf } from '../terminal.js';
import { VERSION } from '../version.js';
import { checkHost, host, type HostOptions } from './host.js';
import { jsonLogger } from './logger.js';
import { loadPolicy, type Policy } from './policy.js';

export interface GatewayOptions extends TargetOptions, HostOptions {
  readonly policy?: string;
  readonly lock?: string;
  readonly share?: boolean;
}

const POLL_MS = 250;

export async function gateway(options: GatewayOptions): Promise<void> {
  // A policy may log as it loads, and with --stdio, stdout carries the protocol.
  globalThis.console = new Console(process.stderr);
  const logger = jsonLogger();
  const policy: Policy = options.policy === undefined ? {} : await loadPolicy(options.policy);
  checkHost(options, policy);
  // The watches begin before the files are read, so that a change during start-up is not lost.
  const configChanges$ = watch(options.config);
  const lockChanges$ = watch(options.lock);
  const guard = options.lock === undefined ? undefined : new LockGuard(options.lock, logger);
  let servers = usableServers(await loadTarget(options, { interactive: !options.stdio }), {}, options, logger);
  if (Object.keys(servers).length === 0) throw new Error(`${options.config} has no usable server.`);

  const upstreams = proxy(servers);
  logEvents(upstreams, logger);
  const { operators = [], operatorsFor, visible } = policy;
  const server = new McpServer({
    name: 'mcp-rx-gateway',
    version: VERSION,
    extensions: [upstreams],
    operators: [...(guard ? [guard.operator] : []), ...operators, log({ logger })],
    operatorsFor,
    visible: guard
      ? (definition, call) => guard.allows(definition, call) && (!visible || visible(definition, call))
      : visible,
    onError: (error, _call, errorId) => logger.error({ errorId, error: messageOf(error) }, 'error'),
  });

  reloadOn(configChanges$, logger, async () => {
    const next = usableServers(await loadTarget(options, { interactive: false }), servers, options, logger);
    // It resolves when the replaced connections have drained, which a later reload need not wait for.
    upstreams.update(next, { graceMs: options.grace * 1000 }).catch(server.report);
    servers = next;
  });
  reloadOn(lockChanges$, logger, () => {
    guard!.reload();
    for (const list of ['tools', 'prompts', 'resources', 'events']) server.notify(`notifications/${list}/list_changed`);
  });
  const url = await host(server, upstreams, options, policy);
  logger.info({ url }, url ? `Listening on ${url}` : 'Serving on stdio');
}

/** Logs the config's problems. An entry that has become invalid keeps running as it was. */
function usableServers(
  { servers, problems }: Target,
  running: Target['servers'],
  { share }: GatewayOptions,
  logger: Logger,
): Target['servers'] {
  for (const { level, server, message } of problems) {
    logger[level === 'error' ? 'error' : 'warn']({ upstream: server, problem: message }, 'config');
  }
  const invalid = problems.filter(({ level }) => level === 'error').map(({ server }) => server);
  // The order decides name collisions, so an invalid entry must keep its place among the others.
  const inFile = Object.entries(running).filter(([name]) => invalid.includes(name) || Object.hasOwn(servers, name));
  const kept = invalid.length > 0 ? inFile : [];
  const given = Object.entries(servers).map(([name, entry]) => [name, share ? { share, ...entry } : entry] as const);
  return Object.fromEntries([...kept, ...given]);
}

function logEvents(upstreams: McpProxy, logger: Logger): void {
  upstreams.events$.subscribe(({ type, ...event }) => {
    if (!('error' in event)) return void logger.info(event, `upstream ${type}`);
    // A whole session id would let a reader of the log into the session.
    const call = 'call' in event ? { ...event.call, sessionId: event.call.sessionId?.slice(0, 8) } : undefined;
    logger.warn({ ...event, call, error: event.error.message }, `upstream ${type}`);
  });
}

/**
 * Emits the file's path when it changes, and replays the last change to a late subscriber. It polls, which also notices
 * a file that is replaced by a rename or behind a symlink, as in Kubernetes.
 */
function watch(file: string | undefined): Observable<string> {
  const changes$ = new ReplaySubject<string>(1);
  if (file !== undefined) watchFile(file, { interval: POLL_MS, persistent: false }, () => changes$.next(file));
  return changes$;
}

function reloadOn(changes$: Observable<string>, logger: Logger, reload: () => void | Promise<void>): void {
  const attempt = async (file: string): Promise<void> => {
    try {
      await reload();
      logger.info({ file }, 'reloaded');
    } catch (error) {
      logger.error({ file, error: messageOf(error) }, 'not reloaded, so the previous version stays in use');
    }
  };
  changes$.pipe(debounceTime(50), concatMap(attempt)).subscribe();
}
