import type { Observable } from 'rxjs';
import type { Announcement, Target } from '../../definitions/call.js';
import type { Callable, Definition } from '../../definitions/definition.js';
import type { ResourceDefinition } from '../../definitions/resource.js';
import type { Eventually } from '../../protocol/eventually.js';
import type { Fields } from '../../protocol/json.js';
import type { ServerMessage } from '../../protocol/messages.js';
import type { ServerCapabilities } from '../../protocol/types.js';
import type { Execution, ServerCall, ServerServices, Stage } from '../execution.js';
import type { Catalog, Index } from '../lists/catalog.js';
import type { Watches } from '../lists/watches.js';
import type { McpServerOptions } from '../options.js';
import { withOperators } from '../pipeline/operators.js';

/** One entry of a server's table of methods. */
export interface Method<T extends Definition = Definition> {
  /** For an extension's method: its scopes and its header. */
  readonly target?: Target;
  /** The list that it reads. */
  catalog?(served: Served, params: Fields): Pick<Catalog<T>, 'shared' | 'perCaller' | 'read'>;
  /** The definitions that the params name, with `undefined` for each that `index` lacks. A list method has none. */
  pick?(index: Index<T>, params: Fields, execution: Execution): readonly (T | undefined)[];
  /** Gives the result, or a stream that ends with the response. */
  run(call: ServerCall, index: Index<T>, served: Served): Eventually<object | Observable<ServerMessage>>;
}

/** The server's state that methods use: its options, catalogs and method table. */
export interface Served extends ServerServices {
  readonly options: McpServerOptions;
  readonly table: ReadonlyMap<string, Method>;
  readonly capabilities: ServerCapabilities;
  readonly tools: Catalog<Callable>;
  readonly prompts: Catalog<Callable>;
  readonly resources: Catalog<ResourceDefinition>;
  readonly watches: Watches;
  readonly announcements$: Observable<Announcement>;
  readonly closed$: Observable<unknown>;
  /** A definition's own operators, and then those of `operatorsFor`. */
  operatorsOf(this: void, definition: Definition): Definition['operators'];
}

/** Wraps a definition's function in its operators. The stream is memoized, so a retry does not call them again. */
export function invoke(
  call: ServerCall,
  definition: object,
  operators: Definition['operators'] | undefined,
  stage: Stage,
): Observable<ServerMessage> {
  if (call.invoked?.definition !== definition)
    call.invoked = { definition, stream: withOperators(stage, operators)(call) };
  return call.invoked.stream;
}
