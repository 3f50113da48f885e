import { defer, finalize, noop } from 'rxjs';
import type { Context } from '../../definitions/context.js';
import { wrongReturn } from '../../definitions/definition.js';
import type { ResourceDefinition } from '../../definitions/resource.js';
import type { ListedResource } from '../../protocol/content.js';
import { INVALID_PARAMS, INVALID_REQUEST, McpError } from '../../protocol/errors.js';
import { all, andThen, type Eventually } from '../../protocol/eventually.js';
import { quote } from '../../protocol/json.js';
import { normalizeUri } from '../../protocol/uri.js';
import { aliasesOf } from '../announcements.js';
import type { ServerCall } from '../execution.js';
import { runFunction, type UserFunction } from '../functions/run-function.js';
import { page, visibleTo } from '../lists/listings.js';
import { checkUri, matchResource, type ResourceMatch, type Resources, tryMatch } from '../lists/match.js';
import { authorizeOne, scopeError } from '../scopes.js';
import { invoke, type Method } from './method.js';

type ResourceMethod = Required<Omit<Method<ResourceDefinition>, 'target'>>;

const NO_SESSION = 'resources/subscribe needs a session to send updates on. In 2026-07-28, use subscriptions/listen.';

const catalog: ResourceMethod['catalog'] = ({ resources }) => resources;
const pick: ResourceMethod['pick'] = (index, { uri }) => [matchResource(index, uri)?.definition];

export const listResources: Method<ResourceDefinition> = {
  catalog,
  run(call, index, { options }) {
    const definitions = [...visibleTo(call, index).values()];
    const toResult = (entries: unknown): object =>
      page('resources', entries as [], call.params.cursor, options.pageSize);
    return runFunction({ run: (_input, context) => entriesOf(definitions, context), toResult }, call);
  },
};

export const listTemplates: Method<ResourceDefinition> = {
  catalog,
  run(call, index, { options }) {
    const templates = [...visibleTo(call, index).values()].filter(({ match }) => match).map(({ listing }) => listing);
    return page('resourceTemplates', templates, call.params.cursor, options.pageSize);
  },
};

export const read: ResourceMethod = {
  catalog,
  pick,
  run(outer, index, { operatorsOf }) {
    const match = find(index, outer);
    if (!match) throw notFound(outer);
    const { definition } = match;
    return invoke(outer, definition, operatorsOf(definition), (call) => runFunction(reader(match, call), call));
  },
};

export const subscribe: ResourceMethod = {
  catalog,
  pick,
  run(call, index, { watches }) {
    const match = find(index, call);
    const { peer, request } = call.execution;
    if (!peer.session) throw new McpError(INVALID_REQUEST, NO_SESSION);
    if (!match && !peer.session.restoring) throw notFound(call);
    // Updates go out under the URI that the client sent, unless an operator has put another resource in its place.
    const sent = request.params.uri;
    const uri = checkUri(match && tryMatch(index, sent)?.uri === match.uri ? sent : call.params.uri);
    // A watch keeps the call that started it, with whatever its params hold.
    const updates$ = defer(() => watches(call, uri, match).pipe(finalize(peer.retain?.('watch') ?? noop)));
    return andThen(peer.session.subscribe(uri, { updates$, aliases: aliasesOf(uri, match?.uri) }), (added) => {
      if (!added) throw tooManySubscriptions(peer.maxSubscriptions);
      return {};
    });
  },
};

/** It has no `pick`, because a caller may unsubscribe without the resource's scopes. */
export const unsubscribe: Method<ResourceDefinition> = {
  catalog,
  run({ params, execution: { peer, request } }, index) {
    const target = normalizeUri(tryMatch(index, params.uri)?.uri ?? checkUri(params.uri));
    const ended = peer.session?.unsubscribe(
      (uri, aliases = aliasesOf(uri, tryMatch(index, uri)?.uri)) =>
        uri === request.params.uri || aliases.includes(target),
    );
    return andThen(ended, () => ({}));
  },
};

export function tooManySubscriptions(max: number | undefined): McpError {
  const message = `A client may subscribe to ${max} URIs at most (limits.subscriptions). Drop some.`;
  return new McpError(INVALID_PARAMS, message);
}

/** The match is made among all resources, so a hidden one's URI cannot be read through a visible template. */
function find(index: Resources, call: ServerCall): ResourceMatch | undefined {
  const match = matchResource(index, call.params.uri);
  return authorizeOne(call, match?.definition) ? match : undefined;
}

function reader(found: ResourceMatch, call: ServerCall): UserFunction {
  const { definition } = found;
  const { uri } = call.params;
  // One of the resource's own operators may have asked for another of its URIs.
  const match = uri === found.uri ? found : matchResource(new Map([[definition.key, definition]]), uri);
  if (!match) throw notFound(call);
  return {
    input: () => match.variables,
    run: definition.read,
    toResult(value) {
      if (value === undefined) throw notFound(call);
      return definition.toResult(value, match.uri);
    },
  };
}

function notFound({ params, execution: { revision } }: ServerCall): McpError {
  const message = `Resource not found: ${quote(params.uri)}. resources/list shows what there is.`;
  return new McpError(revision.resourceNotFoundCode, message, { uri: params.uri });
}

/** The single resources, then what each template lists. A template's `list` runs only for a caller with its scopes. */
function entriesOf(definitions: ResourceDefinition[], context: Context): Eventually<object[]> {
  const singles = definitions.filter(({ match }) => !match).map(({ listing }) => listing);
  const templates = definitions.filter((definition) => definition.list && !scopeError(definition, context.auth));
  const lists = all(templates, ({ name, mimeType, list }) =>
    andThen(list!(context), (entries) => {
      if (!Array.isArray(entries))
        throw wrongReturn(`resource ${quote(name)}: list`, entries, 'an array of { uri, name }');
      return entries.map((entry: ListedResource) => (mimeType ? { mimeType, ...entry } : entry));
    }),
  );
  return andThen(lists, (listed) => [singles, ...listed].flat());
}
