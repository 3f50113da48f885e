import type { AuthInfo, HostInfo, Target } from '../../definitions/call.js';
import { arrayOf, checkOptions, FLAG, FUNCTION, HTTP_URL, SCOPES } from '../../protocol/checks.js';
import type { SignIns } from '../../server/extension.js';
import { scopeError } from '../../server/scopes.js';
import { checkAuthInfo, EXPIRED, hasExpired } from '../../session/checks/auth-info.js';
import type { HttpRequest } from '../adapter.js';
import { Refusal } from '../../session/checks/refusal.js';
import type { Reply } from '../replies/reply.js';
import type { Body } from './body.js';
import { verifyCredentials } from './credentials.js';

/** How a handler learns who is calling, and how a client learns where to sign in. */
export interface McpAuth {
  /** Says who sent a request, from its headers. `undefined` is 401. A throw is 503, as the token may well be good. */
  authenticate(request: Request): AuthInfo | undefined | Promise<AuthInfo | undefined>;
  /** The endpoint's public URL. With it, the handler serves protected-resource metadata, and a 401 points there. */
  readonly resource?: string;
  /** The issuers of tokens that the metadata names. */
  readonly authorizationServers?: readonly string[];
  /** The scopes that a client asks for when it first signs in. Default: those of the server's definitions. */
  readonly scopesSupported?: readonly string[];
  /**
   * Serves a request that has no credentials as anonymous. Bad credentials still get 401, and so does an anonymous call
   * of a definition with `scopes`. Credentials are an `Authorization` header, or the one of `authenticateHeader`.
   */
  readonly optional?: boolean;
  /** Set by `oauthProxy`, whose paths the handler then answers. */
  readonly authorizationServer?: object;
}

/** An authorization server that shares the handler. */
export interface AuthorizationServer extends SignIns {
  /** Answers a request for one of its paths, before any other check. For another path it returns `undefined`. */
  serve(
    request: HttpRequest,
    host: {
      readonly body: (maxBytes: number) => Promise<Body>;
      readonly defaultScopes: () => readonly string[];
      readonly report: (error: unknown) => void;
    },
  ): Promise<Reply> | undefined;
  /** Runs before the 403 is sent. */
  onInsufficientScope(info: AuthInfo, needed: readonly string[]): Promise<void>;
}

export function authorizationServerOf(auth: McpAuth | undefined): AuthorizationServer | undefined {
  return auth?.authorizationServer as AuthorizationServer | undefined;
}

export const METADATA_PATH = '/.well-known/oauth-protected-resource';

export function checkAuthOption(auth: McpAuth): void {
  // Picked, because an instance of the user's own class may have other fields.
  const { resource, authorizationServers, scopesSupported, optional } = auth;
  checkOptions(
    'mcpHttpHandler: auth',
    { authenticate: Reflect.get(auth, 'authenticate'), resource, authorizationServers, scopesSupported, optional },
    {
      authenticate: FUNCTION,
      resource: HTTP_URL,
      authorizationServers: arrayOf(HTTP_URL),
      scopesSupported: SCOPES,
      optional: FLAG,
    },
    ['authenticate'],
  );
  if ('scopes' in auth) {
    throw new TypeError('mcpHttpHandler: auth enforces no scopes. Give them to each tool, prompt or resource.');
  }
  if (authorizationServers && !resource) {
    throw new TypeError("mcpHttpHandler: auth needs resource, the endpoint's URL, to publish authorizationServers.");
  }
}

/** Who sent a request: as the host app says, or else as `authenticate` does. */
export async function identify(
  request: HttpRequest,
  known: HostInfo | undefined,
  auth: McpAuth | undefined,
  report: (error: unknown) => void,
): Promise<HostInfo> {
  const info = known?.auth ?? (auth && (await authenticate(request, auth, report)));
  if (info) checkAuthInfo(info);
  if (hasExpired(info)) throw unauthorized(request, auth, EXPIRED);
  return { auth: info, locals: known?.locals };
}

/** It gives `undefined` only if `auth` is optional and the request has no credentials. */
async function authenticate(
  request: HttpRequest,
  auth: McpAuth,
  report: (error: unknown) => void,
): Promise<AuthInfo | undefined> {
  const outcome = await verifyCredentials(request, auth).catch((error: unknown) => {
    report(error);
    throw new Refusal(503, 'auth-unavailable', 'The credentials cannot be checked just now. Try again shortly.');
  });
  if (outcome?.info) return outcome.info;
  const authorization = request.header('authorization');
  if (auth.optional && !outcome && !authorization) return undefined;

  const cause = outcome?.cause;
  if (outcome && !authorization) {
    throw unauthorized(request, auth, `The credentials were refused${cause ? `: ${cause}` : ''}.`);
  }
  const message = cause
    ? `The access token was refused: ${cause}. Get one for this endpoint from its authorization server.`
    : 'The request has no valid credentials. Send Authorization: Bearer with an access token.';
  throw unauthorized(request, auth, message);
}

/** Refuses a caller who lacks a scope, with the status that makes a client sign in (401) or ask for more (403). */
export function checkScopes(target: Target, info: AuthInfo | undefined, auth: McpAuth | undefined): void {
  const message = scopeError(target, info);
  if (!message) return;
  if (!info && auth?.optional) {
    throw new Refusal(401, 'unauthorized', message, { headers: challenge(auth, undefined, target.scopes) });
  }
  const headers = challenge(auth, 'insufficient_scope', target.scopes);
  throw new Refusal(403, 'insufficient-scope', message, { headers, scopes: target.scopes });
}

function unauthorized(request: HttpRequest, auth: McpAuth | undefined, message: string): Refusal {
  // RFC 6750 gives no error code to a request that carried no bearer token.
  const error = /^Bearer(\s|$)/i.test(request.header('authorization') ?? '') ? 'invalid_token' : undefined;
  return new Refusal(401, 'unauthorized', message, { headers: challenge(auth, error, auth?.scopesSupported) });
}

function challenge(
  auth: McpAuth | undefined,
  error?: string,
  scopes?: readonly string[],
): { 'www-authenticate': string } {
  const url = auth?.resource ? new URL(auth.resource) : undefined;
  // A backslash in the query would be an escape in the header's quoted string.
  const query = url?.search.replaceAll('\\', '%5C');
  const metadata = url && url.origin + METADATA_PATH + url.pathname.replace(/^\/$/, '') + query;
  const fields = Object.entries({ error, scope: scopes?.join(' '), resource_metadata: metadata }).filter(
    ([, value]) => value,
  );
  return { 'www-authenticate': `Bearer ${fields.map(([name, value]) => `${name}="${value}"`).join(', ')}`.trim() };
}
