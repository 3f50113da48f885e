import { type Observable, type Subscriber } from 'rxjs';
import type { Definition as PublicDefinition } from '../definitions/any-definition.js';
import type { AuthInfo, ClientDescription, Locals, McpCall, McpOperator, Peer } from '../definitions/call.js';
import type { Definition } from '../definitions/definition.js';
import { ToolError } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { nameOf, type RequestId, respond, type ServerMessage } from '../protocol/messages.js';
import { hasMethod, type Revision, revisionOf } from '../protocol/revisions.js';
import type { CacheHint } from '../protocol/types.js';
import type { BackgroundTask, CallState } from './call-state.js';
import { WaitGroup } from './functions/wait-group.js';
import type { OpenQuestions } from './questions/open-questions.js';
import type { Replay } from './questions/replay.js';
import type { Hideable, Visible } from './visibility.js';

/** What a call needs from the server that runs it. */
export interface ServerServices {
  readonly methods?: ReadonlySet<string>;
  readonly info?: Fields;
  readonly maskErrors?: boolean;
  readonly cacheHint?: CacheHint;
  readonly visible?: Visible;
  report(this: void, error: unknown, call?: McpCall, errorId?: string): void;
  /** Runs `cleanup` when the server closes. Returns the function that cancels that. */
  defer?(cleanup: () => Promise<void>): () => void;
}

/** A part of the pipeline: a function or a method, inside any number of operators. */
export type Stage = (call: ServerCall) => Observable<ServerMessage>;

/** For operators that run without a server, as a client's do. */
const NO_SERVER: ServerServices = { report: (error) => console.error(error) };

/** The state that all stages of one call share. There is one for each subscription to `server.handle(call)`. */
export class Execution implements CallState {
  readonly revision: Revision;
  /** The call as the outermost operator sees it. */
  readonly call: ServerCall;
  /** The peer of the current request. A follow-up request replaces it. */
  peer: Peer;
  /** Whether a follow-up request has continued it. */
  resumed = false;
  definition: (PublicDefinition & Definition) | undefined;
  cached = false;
  sendError: unknown;
  readonly filters: McpOperator[] = [];
  outbound: McpOperator | undefined;
  task: BackgroundTask | undefined;
  /** In 2026-07-28: the answers and remembered values that let the call run again. */
  replay: Replay | undefined;
  questions: OpenQuestions | undefined;
  /** Whether the transport's check of the scopes waits for a list function or for `visible`. */
  targetsUnknown = false;
  /** What each list function gave, so that it runs once for the call. */
  lists: Map<object, unknown> | undefined;
  /** The operators' sources that have emitted a response, innermost first. */
  respondedSources: Subscriber<ServerMessage>[] | undefined;
  /** Whether the response that is being emitted will be followed by `complete`. */
  completing = false;
  /** Unsubscribes from the operators. It is set between the response and that teardown. */
  pendingTeardown: (() => void) | undefined;
  /** Frees what the transport keeps for the task. */
  releaseTask: (() => void) | undefined;
  /** The functions that have been unsubscribed from, and have yet to return and clean up. */
  readonly unsettled = new WaitGroup();
  /** The subset of `unsettled` that was cancelled, without `around` functions. */
  readonly abandoned = new WaitGroup();
  private counts?: Map<string, number>;

  /** `request` is the call as the transport made it. It is never changed: operators get a copy. */
  constructor(
    readonly server: ServerServices,
    readonly request: McpCall,
  ) {
    this.revision = revisionOf(request.protocolVersion);
    this.peer = request.peer ?? {};
    this.call = new ServerCall(this, request, request.params, '');
  }

  get methods(): ReadonlySet<string> | undefined {
    return this.server.methods;
  }

  get visible(): Visible | undefined {
    return this.server.visible;
  }

  readonly report = (error: unknown): void => this.server.report(error, this.call);

  readonly whenSettled = (callback: () => void): void => this.unsettled.wait(callback);

  /** Numbers the uses of a name within the call, from 1. */
  count(name: string): number {
    const count = (this.counts?.get(name) ?? 0) + 1;
    (this.counts ??= new Map()).set(name, count);
    return count;
  }

  async resumeParams(): Promise<Fields> {
    if (!this.replay) throw new TypeError('Only a 2026-07-28 call of a tool, a prompt or a resource can be a task.');
    return this.replay.resumeParams();
  }

  detach(task: BackgroundTask): () => void {
    if (this.peer.ephemeral) {
      throw new ToolError(
        'This host stops work after the response, so it cannot run a task. Remove tasks.detach(), or set the ' +
          "handler's persistent option if the host does keep running.",
      );
    }
    this.releaseTask = this.peer.retain?.('task');
    this.task = task;
    return () => {
      this.task = undefined;
      this.releaseTask?.();
    };
  }

  /** Ends a stream with its result. */
  finish(out: Subscriber<ServerMessage>, result: object): void {
    this.completing = true;
    this.guard(() => out.next(respond(this.call, result)));
    this.completing = false;
    this.guard(() => out.complete());
    this.pendingTeardown?.();
  }

  fail(out: Subscriber<ServerMessage>, error: unknown): void {
    this.guard(() => out.error(error));
  }

  /** Emitting can end a stream and so run an operator's teardown. RxJS throws that teardown's error at the emitter. */
  guard(emit: () => void): void {
    try {
      emit();
    } catch (error) {
      this.report(error);
    }
  }
}

/** The copy of a call that operators and functions get. `around` makes another for its `next(params)`. */
export class ServerCall implements McpCall {
  readonly id: RequestId;
  readonly method: string;
  readonly name?: string;
  readonly protocolVersion: string;
  readonly sessionId?: string;
  readonly client: ClientDescription;
  readonly auth?: AuthInfo;
  readonly locals: Locals;
  /** The definition's stream inside its own operators, which a retry subscribes to again. */
  invoked?: { readonly definition: object; readonly stream: Observable<ServerMessage> };

  /** `idPrefix` is the prefix of the ids under which its function's answers and remembered values are stored. */
  constructor(
    readonly execution: Execution,
    from: McpCall,
    public params: Fields,
    readonly idPrefix: string,
  ) {
    this.id = from.id;
    this.method = from.method;
    this.name = nameOf(from.method, params) ?? from.name;
    this.protocolVersion = from.protocolVersion;
    this.sessionId = from.sessionId;
    this.client = from.client;
    this.auth = from.auth;
    this.locals = from.locals;
  }

  /** That of the current request, which a follow-up request replaces. */
  get peer(): Peer {
    return this.execution.peer;
  }

  /** It is made on first use, because on Node a `Request` costs more than all the rest of a call. */
  get request(): Request | undefined {
    const { request } = this.execution;
    return request.request ?? request.peer?.request?.();
  }

  /** Keeps the server's state out of a logged call. */
  toJSON(): object {
    return { ...this, execution: undefined, invoked: undefined, idPrefix: undefined };
  }
}

/** The call that an operator was given. If the operator runs without a server, this is a copy with a state of its own. */
export function serverCall(call: McpCall): ServerCall {
  return 'execution' in call ? (call as ServerCall) : new Execution(NO_SERVER, call).call;
}

/** Whether the server's `visible` option lets this caller see a definition. */
export function isVisible(call: ServerCall, definition: object): boolean {
  return call.execution.visible?.(definition as Hideable, call) ?? true;
}

/** What the server knows about the call that an operator or a function was given. */
export function callState(call: McpCall): CallState {
  return serverCall(call).execution;
}

/**
 * A call's method and name with bounded cardinality, so they are safe as metric labels. An unknown method is
 * `_OTHER`. The name is that of the call's definition (for a resource, its URI or template).
 */
export function labelsOf(call: McpCall): { method: string; name?: string } {
  const { revision, server, definition } = serverCall(call).execution;
  const known = hasMethod(revision, server.methods, call.method);
  return { method: known ? call.method : '_OTHER', name: definition?.key };
}
