import type { AuthInfo } from '../definitions/call.js';

/** How many characters of tokens are cached: about 4,000 of the usual size. Their claims take as much again. */
const MAX_CHARACTERS = 4_000_000;

/** Resolves to a token's caller, or to the reason why the token is invalid. */
type Verify = (token: string) => Promise<AuthInfo | string>;

/**
 * Caches the tokens that `verify` accepts. Refusals are not cached, as anyone could fill the cache with them. The cache
 * belongs to one key set, and is cleared when the keys change or when it is full.
 */
export function withCache(verify: Verify, currentKeys: () => object | undefined): Verify {
  // Callers are stored as JSON, so that each request gets a copy that it is free to change.
  let current = { keys: currentKeys(), callers: new Map<string, string>(), characters: 0 };
  return async (token) => {
    const keys = currentKeys();
    if (keys !== current.keys || current.characters > MAX_CHARACTERS)
      current = { keys, callers: new Map(), characters: 0 };
    // If the keys are fetched again during the verification, its result goes to the discarded cache.
    const cache = current;
    const known = JSON.parse(cache.callers.get(token) ?? 'null') as AuthInfo | null;
    if (known?.expiresAt && known.expiresAt > Date.now()) return Object.assign(known, { token });

    const result = await verify(token);
    if (typeof result === 'object' && keys) {
      cache.callers.set(token, JSON.stringify({ ...result, token: undefined }));
      cache.characters += token.length;
    }
    return result;
  };
}
