import { EMPTY, lastValueFrom } from 'rxjs';
import type { Locals, PeerSession, ResourceUpdates } from '../../definitions/call.js';
import { INTERNAL_ERROR } from '../../protocol/errors.js';
import { isResponse } from '../../protocol/messages.js';
import type { McpServer } from '../../server/server.js';
import type { GetSender, Session } from '../../session/session.js';

/** Subscribes to a resource with the credentials of the GET stream's client. Resolves to `undefined` on failure. */
export type Watcher = (uri: string) => Promise<ResourceUpdates | undefined>;

/**
 * Watches follow the session's stream from instance to instance. Each is started again by a `resources/subscribe` of
 * whoever holds that stream, so operators, scopes and lists decide as they did at first.
 */
export function watcherFor(server: McpServer, session: Session, { auth, locals, request }: GetSender): Watcher {
  const { id: sessionId, protocolVersion, client } = session.record;
  return async (uri) => {
    let found: ResourceUpdates | undefined;
    // The store has the URI already. A list that is still empty, as just after a start, may come to have it.
    const subscribed = Object.assign(Object.create(session) as PeerSession, {
      restoring: true,
      subscribe: (_uri: string, updates: ResourceUpdates) => !!(found = updates),
    });
    const asked = { id: 0, method: 'resources/subscribe', params: { uri }, name: uri };
    // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-assertion -- users may add required fields
    const call = { ...asked, protocolVersion, sessionId, client, auth, locals: { ...locals } as Locals };
    const last = await lastValueFrom(server.handle({ ...call, request: request(), peer: { session: subscribed } }));
    // A failure is worth another try. A refusal, as when the new token lacks the scopes, is not.
    const failed = isResponse(last) && last.error?.code === INTERNAL_ERROR;
    return found ?? (failed ? undefined : { updates$: EMPTY, aliases: [] });
  };
}
