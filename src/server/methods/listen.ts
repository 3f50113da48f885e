import { endWith, ignoreElements, map, merge, mergeMap, NEVER, type Observable, of, share, takeUntil } from 'rxjs';
import type { Announcement } from '../../definitions/call.js';
import type { ResourceDefinition } from '../../definitions/resource.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { all, andThen } from '../../protocol/eventually.js';
import { type Fields, isObject } from '../../protocol/json.js';
import { ACKNOWLEDGED, META, metaOf, notification, respond } from '../../protocol/messages.js';
import { aliasesOf, messagesFor } from '../announcements.js';
import { type Execution, isVisible, type ServerCall } from '../execution.js';
import type { Listening } from '../extension.js';
import { urisIn } from '../lists/canonical.js';
import { checkUri, matchResource, type Resources, tryMatch } from '../lists/match.js';
import { withSafeTeardown } from '../pipeline/safe-teardown.js';
import { authorizeAll } from '../scopes.js';
import type { Method, Served } from './method.js';
import { tooManySubscriptions } from './resources.js';

const LISTS = ['tools', 'prompts', 'resources'] as const;

/** `subscriptions/listen`: an acknowledgement, then what was asked for, until the transport or the server ends it. */
export const listen: Method<ResourceDefinition> = {
  catalog: ({ resources }) => resources,
  pick: (index, params, execution) => urisOf(params, execution).map((uri) => matchResource(index, uri)?.definition),
  run(call, index, served) {
    const { peer, report } = call.execution;
    const asked = call.params.notifications;
    if (!isObject(asked))
      throw new McpError(INVALID_PARAMS, 'notifications must be an object, such as { toolsListChanged: true }.');
    const remote$ = (peer.announcements?.(call) ?? NEVER).pipe(share());
    const own = listenToDefinitions(call, index, served, merge(served.announcements$, remote$));
    const added = all(served.options.extensions ?? [], (extension) => extension.listen?.(asked, call));
    return andThen(added, (given) => {
      const parts = [own, ...given].filter((part) => part !== undefined);
      const notifications = Object.fromEntries(parts.flatMap(({ agreed }) => Object.entries(agreed)));
      const tag = { [META.subscriptionId]: call.id };
      const streams = parts.map((part) => withSafeTeardown(part.notifications$, report));
      return merge(of(notification(ACKNOWLEDGED, { notifications })), ...streams).pipe(
        map(({ method, params }) => notification(method, { ...params, _meta: { ...metaOf(params), ...tag } })),
        takeUntil(merge(served.closed$, remote$.pipe(ignoreElements(), endWith(true)))),
        endWith(respond(call, { _meta: tag })),
      );
    });
  },
};

/** The part of `subscriptions/listen` that the specification defines: changes of lists, and updates of resources. */
function listenToDefinitions(
  call: ServerCall,
  index: Resources,
  { capabilities, watches }: Served,
  announcements$: Observable<Announcement>,
): Listening {
  const asked = call.params.notifications as Fields;
  const lists = LISTS.filter((list) => asked[`${list}ListChanged`] === true && capabilities[list]?.listChanged);
  const matches = urisOf(call.params, call.execution)
    .flatMap((uri) => matchResource(index, uri) ?? [])
    .filter(({ definition }) => capabilities.resources?.subscribe && isVisible(call, definition));
  authorizeAll(
    call,
    matches.map(({ definition }) => definition),
  );

  // Updates go out under each URI that the client sent for a resource. An operator may have added other resources.
  const sent = new Map<unknown, string[]>();
  for (const uri of new Set(urisIn(call.execution.request))) {
    const canonical = tryMatch(index, uri)?.uri;
    sent.set(canonical, [...(sent.get(canonical) ?? []), uri as string]);
  }
  const subscriptions = new Map(
    matches.flatMap((match) =>
      (sent.get(match.uri) ?? [match.uri]).map((uri) => [uri, { match, aliases: aliasesOf(uri, match.uri) }] as const),
    ),
  );
  const agreed: Fields = Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true]));
  if (subscriptions.size > 0) agreed.resourceSubscriptions = [...subscriptions.keys()];
  const methods = new Set(lists.map((list) => `notifications/${list}/list_changed`));
  const listener = { record: { subject: call.auth?.subject }, methods, subscriptions };
  const announced$ = announcements$.pipe(mergeMap((announcement) => messagesFor(listener, announcement)));
  const updates = [...subscriptions].map(([uri, { match }]) => watches(call, uri, match));
  return { agreed, notifications$: merge(announced$, ...updates) };
}

function urisOf({ notifications }: Fields, { peer: { maxSubscriptions = Infinity } }: Execution): string[] {
  const uris = (isObject(notifications) ? notifications.resourceSubscriptions : undefined) ?? [];
  if (!Array.isArray(uris)) throw new McpError(INVALID_PARAMS, 'resourceSubscriptions must be an array of URIs.');
  if (uris.length > maxSubscriptions) throw tooManySubscriptions(maxSubscriptions);
  return [...new Set(uris.map(checkUri))];
}
