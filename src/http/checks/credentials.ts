import type { AuthInfo } from '../../definitions/call.js';
import { checkOptions, FUNCTION } from '../../protocol/checks.js';
import type { HttpRequest } from '../adapter.js';

/** Who a header's value belongs to. Anything else refuses it: `undefined`, or a string that tells the client why. */
export type HeaderVerdict = AuthInfo | string | undefined;

type Verify = (value: string) => HeaderVerdict | Promise<HeaderVerdict>;
type Authenticate = (request: Request) => AuthInfo | undefined | Promise<AuthInfo | undefined>;

/** What became of a request's credentials: the caller, a refusal and perhaps its cause, or `undefined` for none. */
type Outcome = { readonly info: AuthInfo } | { readonly info?: undefined; readonly cause?: string } | undefined;

// Registered symbols, as an app may load this module both by import and by require.
const OUTCOME = Symbol.for('mcp-rx.outcome');
const SHORTCUT = Symbol.for('mcp-rx.shortcut');

type RequestWithOutcome = Request & { [OUTCOME]?: Outcome };
type WithShortcut = Authenticate & {
  [SHORTCUT]?: { readonly of: Authenticate; readonly header: string; readonly verify: Verify };
};

/**
 * Makes an `authenticate` for credentials that come in one header, such as an API key. `verify` gets the header's value,
 * and is not called for a request without one. So `optional` can tell bad credentials from none.
 *
 * @example
 * const auth = { authenticate: authenticateHeader('x-api-key', (key) => callers.get(key) ?? 'it is unknown') };
 */
export function authenticateHeader(
  name: string,
  verify: (value: string) => HeaderVerdict | Promise<HeaderVerdict>,
): (request: Request) => Promise<AuthInfo | undefined> {
  checkOptions(
    'authenticateHeader',
    { name, verify },
    {
      name: [(name) => typeof name === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(name), "a header's name"],
      verify: FUNCTION,
    },
    ['name', 'verify'],
  );
  const header = name.toLowerCase();
  const authenticate = async (request: RequestWithOutcome): Promise<AuthInfo | undefined> => {
    const outcome = await verifyHeader(request.headers.get(header), verify);
    // On the request, a refusal outlasts a user's wrapper, which can only hand on `undefined`.
    if (outcome) request[OUTCOME] = outcome.info ? {} : outcome;
    return outcome?.info;
  };
  return Object.assign(authenticate, { [SHORTCUT]: { of: authenticate, header, verify } });
}

/** Runs `auth.authenticate` for a request. */
export async function verifyCredentials(http: HttpRequest, auth: { authenticate: WithShortcut }): Promise<Outcome> {
  // On Node a `Request` costs more than a whole call. A wrapper may have copied the shortcut, and must still run.
  const shortcut = auth.authenticate[SHORTCUT];
  if (shortcut?.of === auth.authenticate) return verifyHeader(http.header(shortcut.header), shortcut.verify);

  const request: RequestWithOutcome = http.toRequest();
  const info = await auth.authenticate(request);
  return info ? { info } : request[OUTCOME];
}

async function verifyHeader(value: string | null | undefined, verify: Verify): Promise<Outcome> {
  if (!value) return undefined;
  const verdict = await verify(value);
  return verdict && typeof verdict !== 'string' ? { info: verdict } : { cause: verdict || undefined };
}
