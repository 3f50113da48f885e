import { type McpClient, mcpClient, type McpClientOptions } from 'mcp-rx/client';
import { spawnServer } from 'mcp-rx/stdio';
import { defer, ignoreElements, type Observable } from 'rxjs';
import { CLIENT_LIMITS } from '../../common/client-rules.js';
import { defaultFetch } from '../../common/fetch.js';
import type { Reporter } from '../reporter.js';
import type { Credentials, Settings } from '../settings.js';

/** The client of one connection. `credentials` gives those of its caller's latest request. */
export function createClient(
  settings: Settings,
  reporter: Reporter,
  credentials: () => Credentials | undefined,
  options: McpClientOptions,
): McpClient {
  const { url, command, args = [], env = {}, cwd, headers, fetch, limits } = settings;
  // Requests that belong to no call, such as the handshake, need the caller's credentials too.
  const fetchAsCaller = (url: string, init: RequestInit): Promise<Response> => {
    const sent = new Headers(init.headers);
    for (const [header, value] of Object.entries(credentials()?.headers ?? {})) {
      if (!sent.has(header)) sent.set(header, value);
    }
    return (credentials()?.fetch ?? fetch ?? defaultFetch)(url, { ...init, headers: sent });
  };
  const target =
    url ??
    spawnServer({
      command: command!,
      args: args.map(String),
      env: Object.fromEntries(Object.entries(env).map(([key, value]) => [key, value?.toString()])),
      cwd: cwd || undefined,
      onStderr: (line) => reporter.emit({ type: 'stderr', line }),
    });
  const client = mcpClient(target, {
    ...options,
    headers: typeof headers === 'function' ? undefined : headers,
    fetch: settings.credentials ? fetchAsCaller : fetch,
    clientInfo: { name: 'mcp-rx-proxy', version: '1.0.0' },
    // Operators see every log. The server then drops those below its caller's level.
    logLevel: 'debug',
    limits: Object.fromEntries(Object.entries(limits).filter(([name]) => name in CLIENT_LIMITS)),
  });
  client.events$.subscribe(
    (event) => event.type === 'skipped' && reporter.emit({ type: 'skipped', error: event.error }),
  );
  return client;
}

/** Completes when the upstream responds, even with an error response. */
export function ping(client: McpClient): Observable<never> {
  return defer(() =>
    client.call(client.server?.sessions ? 'ping' : 'server/discover', {}, { progressToken: false }),
  ).pipe(ignoreElements());
}
