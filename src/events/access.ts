import { callState, type Context, type McpCall, McpError } from 'mcp-rx';
import { asyncScheduler } from 'rxjs';
import { all, andThen, type Eventually } from '../protocol/eventually.js';
import { type Cursor, FORBIDDEN, NOT_FOUND, UNSUPPORTED } from '../common/events.js';
import { type Fields, quote } from '../protocol/json.js';
import type { Catalog } from './catalog.js';
import type { EventDefinition } from './event.js';
import { type History, Reader } from './reader.js';

export type Mode = 'poll' | 'push' | 'webhook';

/** The params that name a subscription, and where it starts. */
export interface SubscriptionParams extends Fields {
  readonly name: string;
  readonly arguments?: Fields | null;
  readonly cursor?: Cursor;
  readonly maxAgeMs?: number | null;
}

/** One `mcpEvents` of a server. A proxy brings another. */
export interface Provider extends History {
  readonly catalog: Catalog;
  readonly hasWebhooks: boolean;
}

export function modesOf({ logged, options }: EventDefinition, { hasWebhooks }: Provider): Mode[] {
  return [...(logged || options.read ? ['poll' as const] : []), 'push', ...(hasWebhooks ? ['webhook' as const] : [])];
}

/** The entries of `events/list` for a caller. Of two types with one name, the first provider's wins. */
export function listFor(providers: readonly Provider[], call: McpCall): Eventually<Fields[]> {
  return andThen(
    all(providers, ({ catalog }) => catalog.for(call)),
    (indexes) =>
      indexes.flatMap((index, at) =>
        [...index.values()]
          .filter((type) => indexes.findIndex((other) => other.has(type.name)) === at && isVisible(type, call))
          .map((type) => ({ ...type.listing, delivery: modesOf(type, providers[at]!) })),
      ),
  );
}

/** Finds the event type, checks the caller's access and arguments, and gives the reader of its events. */
export function openReader(
  [provider, ...others]: readonly Provider[],
  mode: Mode,
  params: SubscriptionParams,
  context: Context,
  now = asyncScheduler.now(),
): Eventually<Reader> {
  const { call } = context;
  if (!provider) throw notFound(params.name);
  return andThen(provider.catalog.for(call), (index) => {
    const type = index.get(params.name);
    if (!type) return openReader(others, mode, params, context, now);
    checkAccess(type, call);
    if (!modesOf(type, provider).includes(mode)) {
      throw new McpError(UNSUPPORTED, `The ${type.owner} has no ${mode} delivery.`, {
        feature: 'deliveryMode',
        value: mode,
      });
    }
    const { kind, name, headerParams } = type;
    // Over HTTP, this compares the `Mcp-Param` headers with the arguments.
    const admitted =
      headerParams.length > 0 && call.peer?.authorize?.(call, [{ kind, name, headerParams, scopes: [] }]);
    const notBefore = params.cursor != null && params.maxAgeMs != null ? now - params.maxAgeMs : undefined;
    return andThen(
      andThen<unknown, unknown>(admitted, () => type.parseArguments(params.arguments ?? {})),
      (args) => new Reader(type, provider, args as Fields, context, notBefore),
    );
  });
}

/** A hidden type gets the error of an unknown one. */
export function checkAccess(type: EventDefinition, call: McpCall): void {
  if (!isVisible(type, call)) throw notFound(type.name);
  if (!type.scopes.every((scope) => call.auth?.scopes?.includes(scope))) {
    const message = `The ${type.owner} needs the scopes "${type.scopes.join(' ')}". Use a token that has them all.`;
    throw new McpError(FORBIDDEN, message, { scopes: type.scopes });
  }
}

export function checkExpiry({ auth }: McpCall): void {
  if ((auth?.expiresAt ?? Infinity) <= asyncScheduler.now()) throw new McpError(FORBIDDEN, 'The token has expired.');
}

function isVisible(type: EventDefinition, call: McpCall): boolean {
  return callState(call).visible?.(type, call) ?? true;
}

function notFound(name: string): McpError {
  return new McpError(NOT_FOUND, `There is no event type ${quote(name)}. See events/list.`, { kind: 'event' });
}
