export const MAX_URI_LENGTH = 2048;

const PARTS = /^([a-z][a-z\d+.-]*:)(\/\/[^/?#]*)?([^?#]*)/i;
/** In any other scheme, the authority is a name that the author chose, and is case-sensitive. */
const HAS_HOST = /^(https?|wss?|ftp|file):$/;
/** Matches an origin and a path of only `/`, which is equivalent to an empty path. */
const ROOT_PATH = /^((?:https?|wss?|ftp):\/\/[^/?#]*)\/(?=$|[?#])/;
/** `URL` drops control characters, and takes quadratic time to convert a long host to Punycode. */
const PARSABLE_AUTHORITY = /^\P{Cc}{1,300}$/u;

/** These may mean one thing when escaped and another when not. */
const RESERVED = /[%/?#$&+,:;=@]/g;
/** The others have no special meaning in a file path, and clients differ in whether they escape them. */
const RESERVED_IN_FILES = /[%/?#]/g;

/**
 * Gives the same string for URIs that are equivalent under RFC 3986 or the WHATWG URL parser. It is for comparing, never
 * for sending: spaces and letters such as é are unescaped. `keepOrigin` leaves the port, Punycode and an empty path alone.
 */
export function normalizeUri(uri: string, { keepOrigin = false } = {}): string {
  const [whole, given, authority = '', written] = PARTS.exec(uri) ?? [];
  if (whole === undefined) return decodeEscapes(uri, RESERVED);
  const scheme = given!.toLowerCase();
  let head = scheme + decodeEscapes(authority, RESERVED);
  let path = scheme === 'file:' ? filePath(written!) : decodeEscapes(written!, RESERVED);

  if (head === 'file:' && path.startsWith('/')) head += '//';
  if (HAS_HOST.test(scheme)) {
    const origin = !keepOrigin && PARSABLE_AUTHORITY.test(authority) && parseOrigin(head);
    if (origin) [head, path] = [origin, path || '/'];
    else if (scheme !== 'file:' && !head.includes('@')) head = head.toLowerCase();
  }
  return head + withoutDotSegments(path) + decodeEscapes(uri.slice(whole.length), RESERVED);
}

/**
 * The forms in which to match a URI against a template, in order. The normalized one comes first, so that equivalent URIs
 * get the same variables. The others fit templates such as `https://{host}` and `https://{host}:{port}/`.
 */
export function formsToMatch(uri: string): Set<string> {
  const [normalized, written] = [normalizeUri(uri), normalizeUri(uri, { keepOrigin: true })];
  // In `file://{name}` the variable is a file's name, which is case-sensitive.
  if (normalized.startsWith('file:')) return new Set([written, normalized]);
  return new Set([normalized, normalized.replace(ROOT_PATH, '$1'), written]);
}

/** Decodes every percent-escape but those of `reserved`. A `%` that begins no escape counts as `%25`. */
function decodeEscapes(text: string, reserved: RegExp): string {
  try {
    return text.replace(/(?:%[\da-f]{2})+|%/gi, (run) =>
      run === '%' ? '%25' : decodeURIComponent(run).replace(reserved, encodeURIComponent),
    );
  } catch {
    return text; // Its escapes are not UTF-8.
  }
}

function filePath(written: string): string {
  const path = decodeEscapes(written, RESERVED_IN_FILES);
  // Only after a drive letter is a backslash sure to be a separator.
  return /^\/[a-z]:/i.test(path) ? path.slice(0, 2).toUpperCase() + path.slice(2).replace(/\\/g, '/') : path;
}

/** Gives the host in lower case and ASCII, without the scheme's default port or a file's `localhost`. */
function parseOrigin(head: string): string | undefined {
  try {
    const { href, pathname } = new URL(head);
    return pathname === '/' ? href.slice(0, -1) : undefined;
  } catch {
    return undefined;
  }
}

function withoutDotSegments(path: string): string {
  if (!path.startsWith('/') || !/\/\.\.?(\/|$)/.test(path)) return path;
  const segments = path.slice(1).split('/');
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === '..') kept.pop();
    else if (segment !== '.') kept.push(segment);
  }
  if (/^\.\.?$/.test(segments.at(-1)!)) kept.push('');
  return `/${kept.join('/')}`;
}
