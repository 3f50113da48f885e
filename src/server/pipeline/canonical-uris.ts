import { catchError, defer, map, type Observable, throwError } from 'rxjs';
import type { McpOperator } from '../../definitions/call.js';
import type { ResourceDefinition } from '../../definitions/resource.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { type Fields, quote } from '../../protocol/json.js';
import { LISTEN, type ServerMessage } from '../../protocol/messages.js';
import { ServerCall, type Stage } from '../execution.js';
import { canonicalParams, canonicalUri, urisIn, withSentUri } from '../lists/canonical.js';
import type { Catalog } from '../lists/catalog.js';
import type { Resources } from '../lists/match.js';
import { whenKnown } from '../methods/dispatch.js';
import { withOperators } from './operators.js';

/**
 * Wraps `stage` in the server's operators, which see canonical URIs.
 *
 * A list function runs inside the operators, as it may need their `locals`. If it shows that they saw a URI that was not
 * canonical, that attempt fails before any resource is touched, and the call passes through them again.
 */
export function withCanonicalUris(
  resources: Catalog<ResourceDefinition>,
  stage: Stage,
  operators: readonly McpOperator[] | undefined,
): Stage {
  const plain = withOperators(stage, operators);
  return (call) => {
    const { method, params: sent, execution } = call;
    const { length } = urisIn(call);
    // The method refuses too many URIs, and none of them is matched first.
    if (length === 0 || (length > (execution.peer.maxSubscriptions ?? Infinity) && method === LISTEN))
      return plain(call);

    const attempt = (params: Fields, canonicalIn: Resources, mayRepeat: boolean): Observable<ServerMessage> => {
      const shown = { method, params };
      let corrected: { readonly params: Fields; readonly index: Resources } | undefined;
      const checked: Stage = (inner) => {
        const { shared, perCaller } = resources;
        const known = !perCaller || (method !== LISTEN && canonicalUri(shown, shared, urisIn(shown)[0]));
        return whenKnown(known ? shared : resources.read(inner), execution, (index) => {
          const canonical = index === canonicalIn ? params : canonicalParams(shown, index);
          if (canonical === params) return stage(inner);
          corrected = { params: canonical, index };
          const uris = urisIn({ method, params: canonical });
          throw new McpError(INVALID_PARAMS, `The URI is not canonical. Use ${quote(uris.join(', '))}.`);
        });
      };
      const outer = params === sent ? call : new ServerCall(execution, call, params, call.idPrefix);
      return defer(() => withOperators(checked, operators)(outer)).pipe(
        map((message) => (params.uri === sent.uri ? message : withSentUri(message, params.uri, sent.uri))),
        catchError((error: unknown) =>
          corrected && mayRepeat ? attempt(corrected.params, corrected.index, false) : throwError(() => error),
        ),
      );
    };
    return attempt(canonicalParams(call, resources.shared), resources.shared, true);
  };
}
