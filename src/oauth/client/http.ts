import { allowInsecureRequests, customFetch } from 'oauth4webapi';
import { lastValueFrom } from 'rxjs';
import { type Fields, isObject } from '../../protocol/json.js';
import { readText } from '../../common/reading.js';
import { printable, SignInError } from './errors.js';

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

const TIMEOUT_MS = 15_000;
const MAX_CHARACTERS = 256_000;
const LOOPBACK = /^((.*\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::(1|ffff:7f[\da-f:]+)?\])$/;

export const isLoopback = (url: URL): boolean => LOOPBACK.test(url.hostname);

/** Makes OAuth's own requests for one MCP server. That server chooses their URLs, so each is checked. */
export class OAuthHttp {
  /** The options for oauth4webapi's requests. `checkUrl` replaces its HTTPS check. */
  readonly options = {
    [allowInsecureRequests]: true,
    [customFetch]: (url: string, init: RequestInit): Promise<Response> => this.request(url, init),
  };

  constructor(
    readonly server: URL,
    readonly fetch: Fetch,
  ) {}

  /** A URL must be HTTPS. Only a server on loopback may point to loopback, where HTTP is allowed too. */
  checkUrl(text: unknown): URL {
    const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined;
    if (
      url &&
      (isLoopback(url) ? isLoopback(this.server) && /^https?:$/.test(url.protocol) : url.protocol === 'https:')
    )
      return url;
    throw new SignInError(`The sign-in leads to ${printable(text)}, which is not an HTTPS URL of a remote host.`);
  }

  /** Follows no redirect, and bounds the reply in time and size. The reply's body is always a JSON object. */
  async request(url: string, init: RequestInit = { headers: { accept: 'application/json' } }): Promise<Response> {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const reply = await this.fetch(this.checkUrl(url).href, { ...init, redirect: 'manual', signal });
    const exceeded = (): Error => new SignInError(`${printable(url)} sent more than ${MAX_CHARACTERS} characters.`);
    const text = await lastValueFrom(readText(reply, { size: MAX_CHARACTERS, exceeded }));
    // A browser reports a redirect as status 0, and `Response` allows no body with the other two.
    const status = { 0: 502, 204: 200, 304: 502 }[reply.status] ?? reply.status;
    const fields = fieldsOf(text);
    // GitHub reports errors with status 200.
    return Response.json(fields, { status: status === 200 && fields.error ? 400 : status });
  }
}

/** Many servers write null for a field that they leave out. An ID token is of no use here, so it is not validated. */
function fieldsOf(text: string): Fields {
  try {
    const body: unknown = JSON.parse(text, (key, value: unknown) => (key === 'id_token' ? null : value) ?? undefined);
    return isObject(body) ? body : {};
  } catch {
    return {};
  }
}
