import { defer, firstValueFrom, fromEvent, map, race } from 'rxjs';
import { checkOptions, FUNCTION, HTTP_URL, OBJECT, type Rule } from '../../protocol/checks.js';
import { defaultFetch } from '../../common/fetch.js';
import { alarm } from '../../protocol/time.js';
import { records } from '../store/records.js';
import { type Sealer, sealer, SECRET } from '../store/sealer.js';
import { memoryStore, type OAuthStore, STORE } from '../store/store.js';
import { Account, GRANT_MS, type SignIn } from './account.js';
import type { Challenge } from './discovery.js';
import { failure, SignInError } from './errors.js';
import { type Grant, Grants } from './grants.js';
import { OAuthHttp } from './http.js';
import { CLIENT_RULES, type OAuthClientOptions } from './options.js';

/** `CryptoKey`, which Node's types do not declare globally. */
type WebCryptoKey = Awaited<ReturnType<typeof crypto.subtle.importKey>>;

/** The options of `oauthFetch`. */
export interface OAuthFetchOptions extends OAuthClientOptions {
  /**
   * Sends the user to `page`, and resolves with the URL that they are redirected to. `signal` aborts after 5 minutes.
   * Without it, the application signs in as itself, with the client credentials grant.
   */
  readonly authorize?: (page: URL, signal: AbortSignal) => Promise<URL | string>;
  /** Where the user is redirected to. A function runs before each sign-in, and can start a listener on a free port. */
  readonly redirectUrl?: string | ((signal: AbortSignal) => Promise<string>);
  /** Authenticates `clientId` by `private_key_jwt`, in place of `clientSecret`. */
  readonly privateKey?: WebCryptoKey | { readonly key: WebCryptoKey; readonly kid?: string };
  /** Keeps the tokens, under the server's URL. Processes that share it share one sign-in. Default: memory. */
  readonly store?: OAuthStore;
  /** Encrypts what is in `store`, and is required with it. `false` stores plain JSON, as suits a keychain. */
  readonly secret?: string | readonly string[] | false;
  /** Makes all requests, in place of the global `fetch`. */
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

/** A `fetch` for `mcpClient` or `proxy`. */
export interface OAuthFetch {
  (url: string, init: RequestInit): Promise<Response>;
  /** Signs in now, even if there is a token or the server also serves anonymous callers. */
  signIn(this: void): Promise<void>;
  /** Forgets the tokens, and then revokes them. Resolves with whether there were any. */
  signOut(this: void): Promise<boolean>;
}

const SIGN_IN_MS = 5 * 60_000;

const RULES: Record<keyof OAuthFetchOptions, Rule> = {
  ...CLIENT_RULES,
  authorize: FUNCTION,
  redirectUrl: [
    (url) => typeof url === 'function' || URL.canParse(url as string),
    'a URL, or a function that gives one',
  ],
  privateKey: OBJECT,
  store: STORE,
  secret: [(secret) => secret === false || SECRET[0](secret), `${SECRET[1]}, or false to store plain JSON`],
  fetch: FUNCTION,
};

/** Format 1 of an unencrypted record. */
const PLAIN: Sealer = {
  seal: (_label, value) => Promise.resolve(JSON.stringify({ version: 1, value })),
  open<T>(_label: string, text: string) {
    const record = text.startsWith('{') ? (JSON.parse(text) as { version: number; value: T }) : undefined;
    return Promise.resolve(record?.version === 1 ? record.value : undefined);
  },
};

/**
 * Makes a `fetch` that sends an OAuth token to the MCP server at `url`. It signs in, refreshes the token and asks for
 * more scopes when the server requires it.
 *
 * @example mcpClient(url, { fetch: oauthFetch(url, { clientId, clientSecret, issuer }) })
 */
export function oauthFetch(url: string | URL, options: OAuthFetchOptions): OAuthFetch {
  check(url, options);
  const { authorize, redirectUrl, store = memoryStore(), secret, fetch = defaultFetch } = options;
  const server = new URL(url);
  const grants = new Grants(new OAuthHttp(server, fetch), options);
  const seals = secret ? sealer(secret) : PLAIN;
  const id = authorize ? server.href : `${server.href} ${options.clientId}`;
  const account = new Account(grants, records<Grant>(store, seals, 'grant', GRANT_MS), id);
  const failures = records<{ at: number; message: string }>(store, seals, 'sign-in', SIGN_IN_MS);

  const askUser: SignIn = async (challenge, before) => {
    const ended = new AbortController();
    const { signal } = ended;
    const cancel = alarm(SIGN_IN_MS, () => ended.abort(new SignInError('The sign-in took more than 5 minutes.')));
    try {
      const redirect = typeof redirectUrl === 'function' ? await redirectUrl(signal) : redirectUrl!;
      const pending = await grants.begin(challenge, before, redirect, crypto.randomUUID());
      return await unlessAborted(() => authorize!(new URL(pending.page), signal), signal)
        .then((back) => grants.finish(pending, new URL(back)))
        .catch(async (error: unknown) => {
          const { message } = error instanceof SignInError ? error : failure('The sign-in failed', error);
          await failures.update(id, () => ({ at: Date.now(), message }));
          throw new SignInError(message);
        });
    } finally {
      cancel();
      ended.abort();
    }
  };

  const obtain: SignIn = async (challenge, before) =>
    account.save(await (authorize ? askUser(challenge, before) : grants.clientCredentials(challenge, before)));

  /** One sign-in at a time. Those who wait for it share its outcome, in whichever process they are. */
  function shared(challenge: Challenge, refused: Grant | undefined, signal?: AbortSignal | null): Promise<Grant> {
    const startedAt = Date.now();
    const outcome = async (): Promise<Grant | undefined> => {
      signal?.throwIfAborted();
      const [grant, failed] = await Promise.all([account.replacementOf(refused), failures.get(id)]);
      if (!grant && failed && failed.at > startedAt) throw new SignInError(failed.message);
      return grant;
    };
    const work = async (): Promise<Grant> => (await outcome()) ?? obtain(challenge, await account.grant());
    // A sign-in that has begun outlives its request, as the user may be in the middle of it.
    return unlessAborted(() => failures.exclusive(id, work, { waitMs: 2 * SIGN_IN_MS, outcome }), signal);
  }

  const send = (to: string, init: RequestInit): Promise<Response> =>
    account.fetch(to, init, (challenge, refused) => shared(challenge, refused, init.signal));
  return Object.assign(send, {
    // It takes no lock, since another process may be waiting for a page that the user has closed.
    signIn: async () => void (await obtain(await account.probe(), await account.grant())),
    signOut: () => account.signOut(),
  });
}

function check(url: string | URL, options: OAuthFetchOptions): void {
  checkOptions('oauthFetch', { url: String(url) }, { url: HTTP_URL });
  checkOptions('oauthFetch', options, RULES);
  const { authorize, clientId, clientSecret, privateKey, store } = options;
  if (!authorize && !(clientId && (clientSecret || privateKey))) {
    throw new TypeError('oauthFetch: give authorize and redirectUrl, or clientId with clientSecret or privateKey.');
  }
  const required = { redirectUrl: authorize, secret: store, clientId: clientSecret ?? privateKey };
  checkOptions(
    'oauthFetch',
    options,
    RULES,
    Object.keys(required).filter((name) => Reflect.get(required, name)),
  );
}

async function unlessAborted<T>(work: () => Promise<T>, signal?: AbortSignal | null): Promise<T> {
  if (!signal) return work();
  signal.throwIfAborted();
  const aborted$ = fromEvent(signal, 'abort').pipe(map(() => signal.throwIfAborted() as never));
  return firstValueFrom(race(aborted$, defer(work)));
}
