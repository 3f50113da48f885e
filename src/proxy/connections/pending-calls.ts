import {
  callState,
  type ClientCapabilities,
  isLog,
  type McpCall,
  McpError,
  type ServerMessage,
  type ServerNotification,
  type ServerQuestion,
} from 'mcp-rx';
import { concatWith, defer, filter, map, type Observable, of, Subject, switchMap, take, takeUntil, tap } from 'rxjs';
import { INTERNAL_ERROR, messageOf } from '../../protocol/errors.js';
import { isLoggingLevel } from '../../protocol/logging.js';
import { CANCELLATION, notification } from '../../protocol/messages.js';
import { QUESTIONS } from '../../protocol/questions.js';
import { Registry } from '../../protocol/registry.js';
import { after } from '../../protocol/time.js';
import { questionFor } from '../calls/questions.js';
import type { Reporter } from '../reporter.js';
import type { Settings } from '../settings.js';
import { asksOf, callerKey, recipientOf } from './caller.js';

const URL_VISITED = 'notifications/elicitation/complete';

/** A forwarded call that has no response yet. */
export interface PendingCall {
  readonly call: McpCall;
  openQuestions: number;
  notify(message: ServerNotification): void;
  ask(this: void, question: ServerQuestion): Observable<object>;
}

/**
 * The pending calls of one connection. It routes the logs and questions that identify no call. On a caller's own
 * connection they go to one of its calls, or else to its session's stream. On a shared one they are dropped or refused.
 */
export class PendingCalls {
  /** On a caller's own connection: that caller's latest call. */
  owner?: McpCall;
  /** Whether the connection has had a call, and whether it has had calls of more than one caller. */
  called = false;
  mixed = false;
  private firstCaller?: string;
  private readonly calls = new Registry<PendingCall>();
  private readonly ended$ = new Subject<PendingCall>();
  /** Emits when the last pending call has ended. */
  readonly idle$ = this.ended$.pipe(filter(() => !this.busy));

  constructor(
    private readonly settings: Settings,
    private readonly reporter: Reporter,
    private readonly capabilities: ClientCapabilities,
  ) {}

  get busy(): boolean {
    return this.calls.size > 0;
  }

  /** Returns the function that removes it. */
  add(pending: PendingCall): () => void {
    const { call } = pending;
    if (this.owner) this.owner = call;
    else if (!this.called) this.firstCaller = callerKey(call);
    else this.mixed ||= this.firstCaller === undefined || this.firstCaller !== callerKey(call);
    this.called = true;
    const remove = this.calls.add(pending);
    return () => {
      remove();
      this.ended$.next(pending);
    };
  }

  notify(message: ServerNotification): void {
    const log = isLog(message) && isLoggingLevel(message.params.level);
    if (!this.owner || !(log || message.method === URL_VISITED)) return;
    const sender = log ? this.likelySender() : undefined;
    const to = recipientOf(this.owner);
    if (!sender && !to) return;
    this.filtered(message, sender).subscribe({
      next: (it) => (sender ? sender.notify(it) : this.reporter.notify(it.method, it.params, to)),
      error: this.reporter.report,
    });
  }

  ask(question: ServerQuestion): Observable<object> {
    return defer(() => {
      const sender = this.owner && this.likelySender();
      if (!sender) return this.askSession(question);
      // If the guess was wrong, the call that really asked may outlast it. The question is then asked again.
      return this.filtered(question, sender).pipe(
        switchMap((it) => sender.ask(it)),
        takeUntil(this.ended$.pipe(filter((ended) => ended === sender))),
        concatWith(this.ask(question)),
        take(1),
      );
    });
  }

  /** The newest call that is not waiting for an answer. */
  private likelySender(): PendingCall | undefined {
    const all = [...this.calls];
    return all.findLast(({ openQuestions }) => openQuestions === 0) ?? all.at(-1);
  }

  /** It may stem from any of the caller's calls, so it passes each one's `redact`. That of `sender` applies later. */
  private filtered<T extends ServerMessage>(message: T, sender?: PendingCall): Observable<T> {
    const applied = new Set(sender && callState(sender.call).filters);
    let stream: Observable<ServerMessage> = of(message);
    for (const call of [this.owner!, ...Array.from(this.calls, ({ call }) => call)]) {
      for (const operator of callState(call).filters) {
        if (!applied.has(operator)) stream = operator(stream, call);
        applied.add(operator);
      }
    }
    return stream as Observable<T>;
  }

  private askSession(asked: ServerQuestion): Observable<object> {
    const { method, params } = questionFor(asked, asksOf(this.settings, this.owner));
    const session = this.owner?.peer?.session;
    if (!session) {
      const advice = this.owner
        ? ''
        : ' Give each caller its own connection, with a session or auth and without share.';
      throw new McpError(INTERNAL_ERROR, `The proxy cannot tell which of its callers ${method} is for.${advice}`);
    }
    if (QUESTIONS[method].missing(this.capabilities, params)) {
      throw new McpError(INTERNAL_ERROR, `The client did not declare the capability for ${method}.`);
    }
    return this.filtered<ServerQuestion>({ jsonrpc: '2.0', id: session.nextQuestionId(), method, params }).pipe(
      switchMap((question) => {
        const withdraw = (): void => session.send(notification(CANCELLATION, { requestId: question.id }));
        let answered = false;
        session.send(question);
        return session
          .answerTo(question)
          .pipe(tap({ next: () => (answered = true), finalize: () => answered || withdraw() }));
      }),
      take(1),
      takeUntil(after(this.settings.limits.answerMs)),
      map(({ result, error }) => {
        if (error) throw new Error(messageOf(error));
        return result as object;
      }),
    );
  }
}
