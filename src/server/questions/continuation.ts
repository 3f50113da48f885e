import { identity, Observable, Subscription, timer } from 'rxjs';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { attempt } from '../../protocol/eventually.js';
import type { Fields } from '../../protocol/json.js';
import {
  CANCELLATION,
  isInputRequired,
  isProgress,
  isQuestion,
  isRequestId,
  isResponse,
  isTaskHandle,
  lossNotice,
  META,
  metaOf,
  respond,
  type ServerMessage,
  type ServerQuestion,
} from '../../protocol/messages.js';
import { answerError } from '../../protocol/questions.js';
import { alarm } from '../../protocol/time.js';
import type { Execution } from '../execution.js';
import { responseFor } from '../pipeline/errors.js';
import { Responder } from '../pipeline/responder.js';
import { runToResponse } from '../pipeline/run-to-response.js';
import { PARKED, type ParkedCalls } from './parked-calls.js';
import type { PendingQuestion, Replay } from './replay.js';

/** How many notifications a parked call keeps for its next request. */
const MAX_BACKLOG = 100;

/**
 * Keeps a 2026-07-28 call subscribed across several requests. Its messages go to the current request. A question
 * ends that request with `input_required`, and a task's handle ends it with the handle. The follow-up request, or the
 * task, then gets the rest.
 */
export class Continuation {
  private readonly lifetime = new Subscription();
  /** Where messages go. A parked call has none. */
  private responder: Responder | undefined;
  private inTask: boolean;
  /** The open questions, after any rewriting by operators. */
  private readonly questions = new Map<string, ServerQuestion>();
  private readonly backlog: ServerMessage[] = [];
  private dropped = 0;
  private tick?: Subscription;
  private unpark?: () => void;
  /** Set while the call is being suspended. It sends `input_required` once the function's cleanups have run. */
  private onSuspended?: () => void;

  constructor(
    readonly execution: Execution,
    readonly replay: Replay,
    private readonly parked: ParkedCalls<Continuation>,
  ) {
    this.inTask = !!execution.task;
  }

  start(pipeline: Observable<ServerMessage>, responder: Responder): void {
    this.attach(responder);
    runToResponse(pipeline, this.execution, this.lifetime, (message) => this.onMessage(message));
  }

  /** Attaches a follow-up request, and delivers its answers. A malformed answer throws, and the call stays parked. */
  resume(responder: Responder, responses: Fields): void {
    const answered = [...this.pending()].filter(([key, { shown }]) => shown && Object.hasOwn(responses, key));
    for (const [key, { method }] of answered) {
      const problem = answerError(method, responses[key]);
      if (problem) throw new McpError(INVALID_PARAMS, problem);
    }
    this.unpark?.();
    this.execution.peer = responder.request.peer ?? {};
    this.execution.resumed = true;
    this.attach(responder);
    // The earlier requests no longer count against the budget, and their answers are still held.
    this.execution.peer.answered?.(this.replay.state.answers);
    for (const [key, { answer$ }] of answered) {
      this.questions.delete(key);
      answer$.next(responses[key]);
    }
    this.drain();
    this.requireInputSoon();
  }

  cancel(): void {
    this.unpark?.();
    this.responder = undefined;
    this.lifetime.unsubscribe();
  }

  private attach(responder: Responder): void {
    this.responder = responder;
    responder.subscriber.add(() => this.responder === responder && this.cancel());
  }

  private onMessage(message: ServerMessage): void {
    const { questions, responder } = this;
    if (isQuestion(message) && this.replay.pending.has(message.id)) {
      questions.set(message.id, message);
      this.requireInputSoon();
    } else if (message.method === CANCELLATION && questions.delete(message.params?.requestId as string)) this.drain();
    // A task's handle and its questions wait until follow-up requests have answered the earlier questions.
    else if (!responder || (questions.size > 0 && (isTaskHandle(message) || isQuestion(message)))) this.buffer(message);
    else if (isTaskHandle(message)) this.moveToTask(responder);
    else if (this.onSuspended && isInputRequired(message)) this.onSuspended();
    else if (!isProgress(message) || this.inTask) responder.send(message, this.execution);
    else {
      // Each request has a progress token of its own.
      const { progressToken } = metaOf(responder.request.params);
      if (!isRequestId(progressToken)) return;
      responder.send({ ...message, params: { ...message.params, progressToken } }, this.execution);
    }
  }

  private buffer(message: ServerMessage): void {
    const essential = isResponse(message) || isQuestion(message) || isTaskHandle(message);
    if (isProgress(message)) return;
    if (essential || this.backlog.length < MAX_BACKLOG) this.backlog.push(message);
    else this.dropped++;
  }

  private drain(): void {
    if (this.dropped > 0 && this.responder) {
      this.responder.send(lossNotice(this.dropped, 'the call was waiting for an answer'), this.execution);
      this.dropped = 0;
    }
    for (const message of this.backlog.splice(0)) this.onMessage(message);
  }

  private pending(): Map<string, PendingQuestion> {
    const entries = [...this.questions.keys()].map((key) => [key, this.replay.pending.get(key)!] as const);
    return new Map(entries.filter(([, question]) => question));
  }

  /** It waits a tick, so that questions that are asked together go out together. */
  private requireInputSoon(): void {
    if (this.questions.size === 0 || !this.responder || this.tick?.closed === false) return;
    this.lifetime.add((this.tick = timer(0).subscribe(() => this.requireInput())));
  }

  /** Ends the current request with `input_required`, and parks or suspends the call. */
  private requireInput(): void {
    const { execution, replay, responder } = this;
    const pending = this.pending();
    if (!responder || pending.size === 0 || this.onSuspended) return;
    const action = replay.actionAtQuestion(execution.definition?.rerun, execution.peer);
    if (action !== 'park' && replay.pendingWork.size > 0) {
      return void Promise.allSettled(replay.pendingWork).then(() => this.requireInputSoon());
    }
    const shown = [...this.questions].map(([key, { method, params }]) => [key, { method, params }] as const);
    const timeoutMs = Math.max(...[...pending.values()].map(({ timeoutMs }) => timeoutMs));
    const ticket = action === 'suspend' ? undefined : this.parked.newTicket();
    const reply = (): void =>
      attempt(
        () => (action === 'park' ? PARKED + ticket! : replay.sealFor(pending, timeoutMs, ticket)),
        (requestState) => {
          // Sealing is asynchronous, so the request may have ended meanwhile.
          if (this.responder !== responder) return;
          if (ticket) this.park(ticket, timeoutMs);
          const result = { resultType: 'input_required', inputRequests: Object.fromEntries(shown), requestState };
          const meta = ticket && { _meta: { [META.parked]: true } };
          responder.send(respond(responder.request, { ...result, ...meta }), execution);
        },
        (error) => responder.send(responseFor(error, execution), execution),
      );
    for (const question of pending.values()) question.shown = true;
    if (action === 'park') replay.phase = 'parked';
    if (action !== 'suspend') return reply();

    this.onSuspended = reply;
    for (const key of pending.keys()) execution.questions!.close(key, true);
    this.questions.clear();
    [...pending.values()].at(-1)!.suspend();
  }

  private park(ticket: string, timeoutMs: number): void {
    const cancel = (): void => this.cancel();
    const cancelTimeout = alarm(timeoutMs, cancel);
    const release = this.execution.peer.retain?.('parked', cancel);
    this.responder = undefined;
    this.parked.set(ticket, this);
    this.unpark = () => {
      this.parked.delete(ticket);
      cancelTimeout();
      release?.();
    };
  }

  private moveToTask(responder: Responder): void {
    const { execution } = this;
    const { task } = execution;
    if (!task || this.inTask) return;
    this.inTask = true;
    task.take(new Observable((subscriber) => this.attach(new Responder(responder.request, subscriber, identity))));
    responder.send(respond(responder.request, task.handle), execution);
  }
}
