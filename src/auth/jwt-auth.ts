import * as jose from 'jose';
import type { AuthInfo } from '../definitions/call.js';
import type { McpAuth } from '../http/checks/auth.js';
import { authenticateHeader } from '../http/checks/credentials.js';
import { checkOptions, FLAG, HTTP_URL, NAME, type Rule } from '../protocol/checks.js';
import { quote } from '../protocol/json.js';
import { audienceError, scopesOf } from './claims.js';
import { issuerKeys } from './keys.js';
import { bindingError, kindError } from './token-kind.js';
import { withCache } from './verified-tokens.js';

/** Which tokens `jwtAuth` accepts. */
interface JwtAuthOptions {
  /** The authorization server, exactly as its tokens' `iss` has it. */
  readonly issuer: string;
  /** This endpoint's public URL. */
  readonly resource: string;
  /** Where the issuer's keys are. Default: where its metadata says. */
  readonly jwksUrl?: string;
  /** What a token's `aud` must hold; of several, any one. For Cognito, an app client's id. Default: `resource`. */
  readonly audience?: string | readonly string[];
  /**
   * What the issuer leaves off the scopes in its tokens. With `api://notes`, a token's `read` also counts as
   * `api://notes/read`. Default: for a token from Entra, the URI that its `aud` stands for.
   */
  readonly scopePrefix?: string;
  /**
   * Accepts a token that is bound to a client certificate (RFC 8705). Set it only if the certificate is compared with the
   * token's `cnf` claim where TLS ends, as `jwtAuth` cannot see it. Default: `false`.
   */
  readonly certificateBound?: boolean;
  /** Serves a request without a token as anonymous. A bad token still gets 401, as does a definition with `scopes`. */
  readonly optional?: boolean;
}

const RULES: Record<keyof JwtAuthOptions, Rule> = {
  issuer: HTTP_URL,
  resource: HTTP_URL,
  jwksUrl: HTTP_URL,
  audience: [
    (audience) => [audience].flat().length > 0 && [audience].flat().every(NAME[0]),
    `${NAME[1]}, or an array of one or more`,
  ],
  scopePrefix: NAME,
  certificateBound: FLAG,
  optional: FLAG,
};

/** An issuer whose clock is ahead makes tokens that are not valid yet. Expiry stays exact, as the handler checks it. */
const CLOCK_TOLERANCE_S = 30;

/** Accepts the JWT access tokens that one issuer made for this endpoint. Nothing is fetched until a token comes. */
export function jwtAuth(options: JwtAuthOptions): McpAuth {
  checkOptions('jwtAuth', options, RULES, ['issuer', 'resource']);
  // Clients that parse the resource as a URL ask for a bare origin with a slash after it.
  const { issuer, resource, jwksUrl, audience = [resource, new URL(resource).href], scopePrefix, optional } = options;
  const audiences = [audience].flat();
  const keys = issuerKeys(issuer, jwksUrl);
  const cachedCallerOf = withCache(callerOf, () => keys.current());

  async function callerOf(token: string): Promise<AuthInfo | string> {
    const result = await verify(token, keys.keyOf, issuer);
    if (typeof result === 'string') return result;
    const { protectedHeader, payload: claims } = result;
    const invalid =
      kindError(protectedHeader, claims) ??
      bindingError(claims, options.certificateBound) ??
      audienceError(claims, audiences);
    if (invalid) return invalid;
    if (typeof claims.sub !== 'string' || claims.sub === '') return 'it has no "sub" claim';
    if (claims.exp === undefined) return 'it has no "exp" claim';
    return { subject: claims.sub, scopes: scopesOf(claims, scopePrefix), expiresAt: claims.exp * 1000, token, claims };
  }

  return {
    resource,
    authorizationServers: [issuer],
    ...(optional !== undefined && { optional }),
    authenticate: authenticateHeader('authorization', (value) => {
      const token = /^Bearer\s+(\S+)$/i.exec(value)?.[1];
      return token === undefined ? undefined : cachedCallerOf(token);
    }),
  };
}

/** Returns the reason for an invalid token. It throws if the keys cannot be fetched. */
async function verify(
  token: string,
  keyOf: jose.JWTVerifyGetKey,
  issuer: string,
): Promise<jose.JWTVerifyResult | string> {
  const { errors } = jose;
  try {
    return await jose.jwtVerify(token, keyOf, { issuer, clockTolerance: CLOCK_TOLERANCE_S });
  } catch (error) {
    if (!(error instanceof errors.JOSEError)) throw error;
    if (error instanceof errors.JWTExpired) return 'it has expired';
    if (error instanceof errors.JWTClaimValidationFailed && error.claim === 'iss') {
      return `its "iss" claim is ${quote(error.payload.iss)}, and not ${quote(issuer)}`;
    }
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) return error.message;
    // A token need not name its key, and during a rotation several fit.
    for await (const key of error) {
      const result = await verify(token, () => key, issuer);
      if (typeof result === 'object') return result;
    }
    return 'it passes with none of the keys that fit it';
  }
}
