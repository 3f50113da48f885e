import { defer, finalize, noop } from 'rxjs';
import type { Context } from '../../definitions/context.js';
import { wrongReturn } from '../../definitions/definition.js';
import type { ResourceDefinition } from '../../definitions/resource.js';
import type { ListedResource } from '../../protocol/content.js';
import { INVALID_PARAMS, INVALID_REQUEST, McpError } from '../../protocol/errors.js';
import { all, andThen, type Eventually } from '../../protocol/eventually.js';
import { type Fields, quote } from '../../protocol/json.js';
import { normalizeUri } from '../../protocol/uri.js';
import { aliasesOf } from '../announcements.js';
import { sees, type ServerCall } from '../execution.js';
import { runFunction, type UserFunction } from '../functions/run-function.js';
import { checkUri, matchResource, type ResourceMatch, type Resources, tryMatch } from '../lists/match.js';
import { page } from '../lists/pages.js';
import { scopeError } from '../scopes.js';
import { invoke, type Lookup, type Methods, permit, type Served } from './method.js';

const NO_SESSION = 'resources/subscribe needs a session to send updates on. In 2026-07-28, use subscriptions/listen.';

/** The methods that list, read and subscribe to resources. */
export function resourceMethods({ resources, watches, options: { pageSize }, operatorsOf }: Served): Methods {
  const lookup = ({ uri }: Fields): Lookup<ResourceDefinition> => ({
    catalog: resources,
    pick: (index) => [matchResource(index, uri)?.definition],
  });
  /** The index that decides what a call's URI means. No list function runs for a resource that is known without it. */
  const indexFor = (call: ServerCall): Eventually<Resources> =>
    resources.perCaller && !tryMatch(resources.shared, call.params.uri) ? resources.read(call) : resources.shared;
  const find = (index: Resources, call: ServerCall): ResourceMatch | undefined => {
    const match = matchResource(index, call.params.uri);
    // The match is made among all resources, so a hidden one's URI cannot be read through a visible template.
    if (!match || !sees(call, match.definition)) return undefined;
    permit(match.definition, call);
    return match;
  };

  return {
    'resources/list': {
      run: (call) =>
        andThen(resources.visibleTo(call), (index) => {
          const toResult = (entries: unknown): object =>
            page('resources', entries as object[], call.params.cursor, pageSize);
          return runFunction({ run: (_input, context) => listResources(index, context), toResult }, call);
        }),
    },
    'resources/templates/list': {
      run: (call) =>
        andThen(resources.visibleTo(call), (index) => {
          const templates = [...index.values()].filter(({ match }) => match).map(({ listing }) => listing);
          return page('resourceTemplates', templates, call.params.cursor, pageSize);
        }),
    },
    'resources/read': {
      lookup,
      run: (outer) =>
        andThen(indexFor(outer), (index) => {
          const match = find(index, outer);
          if (!match) throw notFound(outer);
          return invoke(outer, match.definition, operatorsOf(match.definition), (call) =>
            runFunction(reader(match, call), call),
          );
        }),
    },
    'resources/subscribe': {
      lookup,
      run: (call) =>
        andThen(indexFor(call), (index) => {
          const match = find(index, call);
          const { peer, request } = call.execution;
          if (!peer.session) throw new McpError(INVALID_REQUEST, NO_SESSION);
          const sent = request.params;
          // Updates go out under the URI that the client sent, unless an operator has put another resource in its place.
          const uri = checkUri(match && tryMatch(index, sent.uri)?.uri === match.uri ? sent.uri : call.params.uri);
          if (!match && !peer.session.restoring) throw notFound(call);
          // A watch keeps the call that started it, with whatever its params hold.
          const updates$ = defer(() => watches(call, uri, match).pipe(finalize(peer.retain?.('watch') ?? noop)));
          return andThen(peer.session.subscribe(uri, { updates$, aliases: aliasesOf(uri, match?.uri) }), (added) => {
            if (!added) throw tooManySubscriptions(peer.maxSubscriptions);
            return {};
          });
        }),
    },
    'resources/unsubscribe': {
      run: (call) =>
        andThen(indexFor(call), (index) => {
          const uri = checkUri(call.params.uri);
          const target = normalizeUri(tryMatch(index, uri)?.uri ?? uri);
          const ended = call.execution.peer.session?.unsubscribe(
            (other, aliases = aliasesOf(other, tryMatch(index, other)?.uri)) =>
              other === call.execution.request.params.uri || aliases.includes(target),
          );
          return andThen(ended, () => ({}));
        }),
    },
  };
}

export function tooManySubscriptions(max: number | undefined): McpError {
  const message = `A client may subscribe to ${max} URIs at most (limits.subscriptions). Drop some.`;
  return new McpError(INVALID_PARAMS, message);
}

function reader(found: ResourceMatch, call: ServerCall): UserFunction {
  const { definition } = found;
  let match: ResourceMatch | undefined = found;
  return {
    // One of the resource's own operators may have asked for another of its URIs.
    input() {
      const { uri } = call.params;
      match = uri === found.uri ? found : matchResource(new Map([[definition.key, definition]]), uri);
      if (!match) throw notFound(call);
      return match.variables;
    },
    run: definition.read,
    toResult(value) {
      if (value === undefined) throw notFound(call);
      return definition.toResult(value, match!.uri);
    },
  };
}

function notFound({ params, execution: { revision } }: ServerCall): McpError {
  const message = `Resource not found: ${quote(params.uri)}. resources/list shows what there is.`;
  return new McpError(revision.resourceNotFoundCode, message, { uri: params.uri });
}

/** The single resources, then what each template lists. A template's `list` runs only for a caller with its scopes. */
function listResources(index: Resources, context: Context): Eventually<object[]> {
  const definitions = [...index.values()];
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
