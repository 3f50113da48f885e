import {
  concat,
  endWith,
  ignoreElements,
  map,
  merge,
  mergeMap,
  NEVER,
  type Observable,
  of,
  share,
  takeUntil,
} from 'rxjs';
import type { ResourceDefinition } from '../../definitions/resource.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { all, andThen, type Eventually } from '../../protocol/eventually.js';
import { type Fields, isObject } from '../../protocol/json.js';
import {
  ACKNOWLEDGED,
  LISTEN,
  META,
  metaOf,
  notification,
  respond,
  type ServerMessage,
} from '../../protocol/messages.js';
import { aliasesOf, type Listener, messagesFor } from '../announcements.js';
import { type Execution, sees, type ServerCall } from '../execution.js';
import type { Listening } from '../extension.js';
import { byCanonicalUri, urisIn } from '../lists/canonical.js';
import { checkUri, matchResource } from '../lists/match.js';
import { shielded } from '../pipeline/follow.js';
import { requireScopes } from '../scopes.js';
import type { Lookup, Methods, Served } from './method.js';
import { tooManySubscriptions } from './resources.js';

const LISTS = ['tools', 'prompts', 'resources'] as const;

/** `subscriptions/listen`: an acknowledgement, then what was asked for, until the transport or the server ends it. */
export function listenMethod(served: Served): Methods {
  const { resources, closed$, options } = served;
  const lookup = (params: Fields, execution: Execution): Lookup<ResourceDefinition> => ({
    catalog: resources,
    pick: (index) => urisOf(params, execution).map((uri) => matchResource(index, uri)?.definition),
  });

  const run = (call: ServerCall): Eventually<Observable<ServerMessage>> => {
    const { peer, report } = call.execution;
    const asked = call.params.notifications;
    if (!isObject(asked))
      throw new McpError(INVALID_PARAMS, 'notifications must be an object, such as { toolsListChanged: true }.');
    const elsewhere$ = (peer.announcements?.(call) ?? NEVER).pipe(share());
    const filters = [
      () => listenToDefinitions(served, asked, elsewhere$, call),
      ...(options.extensions ?? []).map((extension) => () => extension.listen?.(asked, call)),
    ];
    return andThen(
      all(filters, (listen) => listen()),
      (given) => {
        const parts = given.filter((part) => part !== undefined);
        const notifications = Object.fromEntries(parts.flatMap(({ agreed }) => Object.entries(agreed)));
        const tag = { [META.subscriptionId]: call.id };
        const notifications$ = merge(
          of(notification(ACKNOWLEDGED, { notifications })),
          ...parts.map((part) => shielded(part.notifications$, report)),
        ).pipe(
          map(({ method, params }) => notification(method, { ...params, _meta: { ...metaOf(params), ...tag } })),
          takeUntil(merge(closed$, elsewhere$.pipe(ignoreElements(), endWith(true)))),
        );
        return concat(notifications$, of(respond(call, { _meta: tag })));
      },
    );
  };
  return { [LISTEN]: { lookup, run } };
}

/** The part of `subscriptions/listen` that the specification defines: changes of lists, and updates of resources. */
function listenToDefinitions(
  { resources, capabilities, watches, announcements$ }: Served,
  asked: Fields,
  elsewhere$: Served['announcements$'],
  call: ServerCall,
): Eventually<Listening> {
  const uris = urisOf(call.params, call.execution);
  return andThen(uris.length > 0 ? resources.read(call) : resources.shared, (index) => {
    const lists = LISTS.filter((list) => asked[`${list}ListChanged`] === true && capabilities[list]?.listChanged);
    const matches = uris
      .flatMap((uri) => matchResource(index, uri) ?? [])
      .filter(({ definition }) => capabilities.resources?.subscribe && sees(call, definition));
    for (const { definition } of matches) requireScopes(definition, call.auth);

    // Updates go out under each URI that the client sent for a resource. An operator may have added other resources.
    const sent = byCanonicalUri(index, urisIn({ method: LISTEN, params: call.execution.request.params }));
    const subscribed = new Map(
      matches.flatMap((match) =>
        (sent.get(match.uri) ?? [match.uri]).map(
          (uri) => [uri, { match, aliases: aliasesOf(uri, match.uri) }] as const,
        ),
      ),
    );
    const agreed: Fields = Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true]));
    if (subscribed.size > 0) agreed.resourceSubscriptions = [...subscribed.keys()];
    const listener: Listener = {
      record: { subject: call.auth?.subject },
      methods: new Set(lists.map((list) => `notifications/${list}/list_changed`)),
      subscriptions: subscribed,
    };
    const announced$ = merge(announcements$, elsewhere$).pipe(
      mergeMap((announcement) => messagesFor(listener, announcement)),
    );
    const updates = [...subscribed].map(([uri, { match }]) => watches(call, uri, match));
    return { agreed, notifications$: merge(announced$, ...updates) };
  });
}

function urisOf({ notifications }: Fields, { peer: { maxSubscriptions = Infinity } }: Execution): string[] {
  const uris = (isObject(notifications) ? notifications.resourceSubscriptions : undefined) ?? [];
  if (!Array.isArray(uris)) throw new McpError(INVALID_PARAMS, 'resourceSubscriptions must be an array of URIs.');
  if (uris.length > maxSubscriptions) throw tooManySubscriptions(maxSubscriptions);
  return [...new Set(uris.map(checkUri))];
}
