import { asyncScheduler, type Subject } from 'rxjs';
import type { McpCall, Peer } from '../../definitions/call.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { restoreArguments } from '../../protocol/integers.js';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import type { Question } from '../../protocol/questions.js';
import { bindingOf, firstState, type Memory, openState, type RequestState, sealState } from './request-state.js';
import type { Seal } from './seal.js';

/** A question that waits for a follow-up request. */
export interface PendingQuestion extends Question {
  /** Where its answer is stored in the state. */
  readonly stateId: string;
  readonly answer$: Subject<unknown>;
  /** Whether an `input_required` result has carried it. */
  shown: boolean;
  /** Ends the function that asked, with an `input_required` response. */
  suspend(): void;
}

/** What a 2026-07-28 call needs to run again without repeating itself: its answers, and the values of `remember`. */
export class Replay {
  /** See `bindingOf`. It is computed up front, because an operator or a function may mutate the arguments. */
  readonly binding: string;
  /** The request's `inputResponses`. */
  readonly responses: Fields;
  /** By key in `inputRequests`. */
  readonly pending = new Map<unknown, PendingQuestion>();
  /** The state of the definition's function. `remembers`: it has called `remember`. `parked`: it never runs again. */
  phase: 'not-started' | 'started' | 'remembers' | 'parked' = 'not-started';
  /** The work of the `remember` calls that are running. The state is not sealed meanwhile, or it would be lost. */
  readonly pendingWork = new Set<Promise<unknown>>();
  private stored?: RequestState;
  /** By `idPrefix`: the ids in the state that its latest run has used. */
  private used?: Map<string, string[]>;
  /** Whether a retry has discarded an answer. */
  private retried = false;

  constructor(
    private readonly seal: Seal,
    private readonly request: McpCall,
  ) {
    const responses = request.params.inputResponses ?? {};
    if (!isObject(responses)) {
      const message = `inputResponses must be an object of answers by key, but it is ${quote(responses)}.`;
      throw new McpError(INVALID_PARAMS, message);
    }
    this.responses = responses;
    this.binding = bindingOf(request);
  }

  get state(): RequestState {
    return (this.stored ??= firstState());
  }

  /**
   * What the call does at a question, given its definition's `rerun`:
   * - `suspend`: it ends, and the follow-up request runs it again, in any process.
   * - `park-or-rerun`: it waits in this process. Another process may run it again, as it is rerunnable or its
   *   function has not begun.
   * - `park`: it waits in this process, and never runs again.
   */
  actionAtQuestion(rerun: boolean | undefined, { ephemeral }: Peer): 'suspend' | 'park-or-rerun' | 'park' {
    // A new run would reset the count of `retry`, which could then ask forever.
    if (rerun ?? this.phase === 'remembers') return this.retried && !ephemeral ? 'park-or-rerun' : 'suspend';
    if (this.phase !== 'not-started') return 'park';
    return ephemeral ? 'suspend' : 'park-or-rerun';
  }

  /** Unseals the request's state, and accepts answers only to the questions that it lists as shown. */
  async open(sealed: unknown): Promise<RequestState> {
    const state = await openState(this.seal, sealed, this.binding);
    for (const [key, id] of Object.entries(state.shown)) {
      if (Object.hasOwn(this.responses, key)) state.answers[id] = this.responses[key];
    }
    return (this.stored = state);
  }

  /** The answer that an earlier request brought. A request without state may answer in advance, by key. */
  answerTo(id: string, key: string): { readonly answer: unknown } | undefined {
    const { answers } = this.state;
    if (this.request.params.requestState == null && Object.hasOwn(this.responses, key))
      answers[id] = this.responses[key];
    return id in answers ? { answer: answers[id] } : undefined;
  }

  /** Notes that the function with this prefix uses an answer or a remembered value. */
  markUsed(idPrefix: string, id: string): void {
    const used = (this.used ??= new Map<string, string[]>());
    if (!used.get(idPrefix)?.push(id)) used.set(idPrefix, [id]);
  }

  /** A function that `retry` runs again repeats its work and its questions, as in a session. A task keeps its values. */
  restart(idPrefix: string, keepValues: boolean): void {
    for (const id of this.used?.get(idPrefix)?.splice(0) ?? []) {
      this.retried ||= id in this.state.answers;
      delete this.state.answers[id];
      if (!keepValues || this.state.memories[id]?.error) delete this.state.memories[id];
    }
  }

  /** Adds what a task's earlier runs have saved. */
  restore(checkpoints: readonly string[]): void {
    for (const [id, memory] of checkpoints.map((json) => JSON.parse(json) as [string, Memory])) {
      this.state.memories[id] = memory;
    }
  }

  /** The `requestState` for a result that shows these questions. */
  sealFor(questions: ReadonlyMap<string, PendingQuestion>, timeoutMs: number, ticket?: string): Promise<string> {
    const shown = Object.fromEntries([...questions].map(([key, { stateId }]) => [key, stateId]));
    const expiresAt = asyncScheduler.now() + timeoutMs;
    return sealState(this.seal, { ...this.state, shown, expiresAt, ticket }, this.binding);
  }

  async resumeParams(): Promise<Fields> {
    // The binding has the arguments as the client sent them.
    const json = `{"arguments":${this.binding}}`;
    const args = restoreArguments(JSON.parse(json) as { arguments: unknown[] }, json).arguments.at(-1);
    const state = { ...this.state, shown: {}, expiresAt: Number.MAX_SAFE_INTEGER, ticket: undefined };
    const requestState = await sealState(this.seal, state, this.binding);
    return { ...this.request.params, arguments: args, inputResponses: undefined, requestState };
  }
}
