import type { Dispatcher } from 'undici';

type Environment = Readonly<Record<string, string | undefined>>;

/** Where undici keeps the dispatcher of Node's `fetch`, which an application may have replaced. */
const GLOBAL_DISPATCHER = /* @__PURE__ */ Symbol.for('undici.globalDispatcher.1');
const LOOPBACK = /^(localhost|.*\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

const proxyAgents = new Map<string, Promise<Dispatcher>>();

/**
 * The global `fetch`, with two changes on Node. It waits through a silence of any length, where Node gives up after
 * 300 s. It obeys `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, as other runtimes do by themselves.
 */
export async function defaultFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const { process } = globalThis as { process?: { versions?: Environment; env: Environment } };
  if (!process?.versions?.undici) return fetch(url, init);
  const proxy = proxyFor(new URL(url), process.env);
  const agent = proxy ? await proxyAgent(proxy) : undefined;
  const dispatch: Dispatcher['dispatch'] = (options, handler) =>
    (agent ?? (Reflect.get(globalThis, GLOBAL_DISPATCHER) as Dispatcher)).dispatch(
      { ...options, headersTimeout: 0, bodyTimeout: 0 },
      handler,
    );
  return fetch(url, { dispatcher: { dispatch }, ...init } as RequestInit);
}

/** The URL of the proxy for a request, if the environment names one. */
export function proxyFor({ protocol, hostname, port }: URL, env: Environment): string | undefined {
  const read = (name: string): string | undefined => env[name] || env[name.toUpperCase()];
  const secure = protocol === 'https:';
  const proxy = (secure && read('https_proxy')) || read('http_proxy');
  // A remote proxy cannot reach this machine's loopback. Node's own switch makes no such exception.
  if (!proxy || (LOOPBACK.test(hostname) && env.NODE_USE_ENV_PROXY !== '1')) return undefined;
  const names = [`.${hostname}`, `.${hostname}:${port || (secure ? 443 : 80)}`, `.${hostname.replace(/[[\]]/g, '')}`];
  const exempt = (read('no_proxy') ?? '')
    .toLowerCase()
    .split(/[\s,]+/)
    .some((entry) => entry === '*' || names.some((name) => entry && name.endsWith(entry.replace(/^\*?\.?/, '.'))));
  if (exempt) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function proxyAgent(uri: string): Promise<Dispatcher> {
  // A variable hides the import from bundlers, as undici does not build for browsers or Workers.
  const name = 'undici';
  const agent =
    proxyAgents.get(uri) ??
    (import(/* webpackIgnore: true */ /* @vite-ignore */ name) as Promise<typeof import('undici')>).then(
      // Proxies often allow CONNECT only to port 443, so plain HTTP is not tunnelled.
      ({ ProxyAgent }) => new ProxyAgent({ uri, proxyTunnel: false }),
    );
  proxyAgents.set(uri, agent);
  return agent;
}
