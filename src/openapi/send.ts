import { ToolError } from 'mcp-rx';
import { reasonOf } from '../common/errors.js';
import { defaultFetch } from '../common/fetch.js';
import type { OpenApiOptions } from './options.js';
import { ACCEPT, type ApiRequest } from './request.js';

const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 5;

/** Sends a request and follows its redirects. `fetch` itself would pass custom headers on to another origin. */
export async function send(first: ApiRequest, signal: AbortSignal, options: OpenApiOptions): Promise<Response> {
  let isForeign = false;
  for (let request = first, count = 0; count <= MAX_REDIRECTS; count++) {
    const { url, ...init } = request;
    isForeign ||= url.origin !== first.url.origin;
    // The `fetch` option may add credentials of its own.
    const fetch = (!isForeign && options.fetch) || defaultFetch;
    const response = await fetch(url.href, { ...init, signal, redirect: 'manual' }).catch(rethrowForModel);
    const next = redirected(request, response);
    if (!next) return response;
    await response.body?.cancel();
    request = next;
  }
  throw new ToolError(`The API redirected more than ${MAX_REDIRECTS} times.`);
}

/** The request that follows a redirect, if it may be followed. */
function redirected(request: ApiRequest, { status, headers }: Response): ApiRequest | undefined {
  const location = headers.get('location');
  if (!REDIRECTS.includes(status) || location === null || !URL.canParse(location, request.url)) return undefined;
  const url = new URL(location, request.url);
  if (url.username || url.password) return undefined;

  const isRead = request.method === 'GET' || request.method === 'HEAD';
  // `fetch` repeats a POST as a GET after a 301, which reports success for a write that never happened.
  const becomesGet = !isRead && (status === 303 || (status === 302 && request.method === 'POST'));
  const next = { ...request, url, headers: new Headers(request.headers) };
  if (becomesGet) {
    Object.assign(next, { method: 'GET', body: undefined });
    next.headers.delete('content-type');
  }
  if (url.origin === request.url.origin) return next;

  // Plain HTTP to another host could reach an internal service, such as a cloud's metadata endpoint.
  const isSameHost = url.protocol === request.url.protocol && url.hostname === request.url.hostname;
  const mayFollow = (isRead || becomesGet) && (url.protocol === 'https:' || isSameHost);
  return mayFollow ? { ...next, headers: new Headers({ accept: ACCEPT }) } : undefined;
}

/** `fetch` reports a network failure as a TypeError with a cause. Any other error is a bug, and stays masked. */
export function rethrowForModel(error: unknown): never {
  if (!(error instanceof TypeError) || !error.cause) throw error;
  const { code = reasonOf(error.cause) } = error.cause as { code?: string };
  throw new ToolError(`The connection to the API failed (${code}).`, { cause: error });
}
