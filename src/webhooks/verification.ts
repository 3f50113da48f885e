import { randomBytes, timingSafeEqual } from 'node:crypto';
import { McpError } from 'mcp-rx';
import { asyncScheduler } from 'rxjs';
import { CALLBACK_ERROR, RESOURCE_EXHAUSTED } from '../common/events.js';
import { type Endpoint, type Failure, type Fetch, messageId, post } from './sender.js';

const VERIFIED_MS = 3600_000;
/** How many pending or failed challenges one subject may cause at one host in a window. */
const CHALLENGES = { max: 20, windowMs: 60_000 };
const MAX_ENTRIES = 10_000;

/** Gives the function that confirms that an endpoint wants a subject's deliveries, or throws. */
export function verifier(fetch: Fetch): (subject: string, endpoint: Endpoint, signal: AbortSignal) => Promise<void> {
  const verified = new Map<string, { readonly until: number }>();
  const windows = new Map<string, { readonly until: number; count: number }>();

  return async (subject, endpoint, signal) => {
    const now = asyncScheduler.now();
    for (const entries of [verified, windows]) {
      // Entries expire in the order of their insertion.
      for (const [key, { until }] of entries) {
        if (until > now && entries.size < MAX_ENTRIES) break;
        entries.delete(key);
      }
    }
    const pair = JSON.stringify([subject, endpoint.url]);
    if (verified.has(pair)) return;

    // A limit for the host alone would let one subject lock all others out of a shared receiver.
    const destination = JSON.stringify([subject, new URL(endpoint.url).hostname]);
    const window = windows.get(destination) ?? { until: now + CHALLENGES.windowMs, count: 0 };
    windows.set(destination, window);
    if (window.count >= CHALLENGES.max) {
      const data = { limit: 'verifications', max: CHALLENGES.max };
      throw new McpError(RESOURCE_EXHAUSTED, 'Too many verifications of this host have failed. Wait a minute.', data);
    }
    window.count++;
    const reason = await challenge(fetch, endpoint, signal);
    if (reason) {
      const message = `The callback URL failed verification (${reason}). It must be public, and echo the challenge.`;
      throw new McpError(CALLBACK_ERROR, message, { reason });
    }
    window.count--;
    verified.set(pair, { until: now + VERIFIED_MS });
  };
}

async function challenge(fetch: Fetch, endpoint: Endpoint, signal: AbortSignal): Promise<Failure | undefined> {
  const nonce = randomBytes(32).toString('base64url');
  const message = { type: 'verification', challenge: nonce };
  const { failure, status, text } = await post(fetch, endpoint, messageId(message.type), message, signal);
  if (status === undefined) return failure;
  return !failure && echoes(text!, nonce) ? undefined : 'challenge_failed';
}

function echoes(body: string, nonce: string): boolean {
  try {
    const { challenge } = JSON.parse(body) as { challenge: unknown };
    return typeof challenge === 'string' && timingSafeEqual(Buffer.from(challenge), Buffer.from(nonce));
  } catch {
    return false; // It is no JSON object, or its challenge has another length.
  }
}
