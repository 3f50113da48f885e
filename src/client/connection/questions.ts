import { finalize, type Observable, type Subscriber, Subscription } from 'rxjs';
import { CANCELLED } from '../../protocol/errors.js';
import type { ServerMessage, ServerQuestion } from '../../protocol/messages.js';
import { tooLarge, withMayHaveRun } from '../errors.js';
import type { Settings } from '../options.js';
import type { HeaderValues, OutgoingMessage } from '../transports/transport.js';
import { answerTo } from './answer.js';
import type { OutgoingRequest } from './outgoing.js';

/** The request to which a message goes. */
export interface Recipient {
  readonly request: OutgoingRequest;
  readonly subscriber: Subscriber<ServerMessage>;
}

interface OpenQuestion {
  readonly call?: Recipient;
  /** Unsubscribing stops the wait for the handler's answer. */
  readonly waiting: Subscription;
}

/** The questions that a server has asked in a session, from their arrival until it has the answers. */
export class OpenQuestions {
  /** Ends with the connection. A question that belongs to no call stays open until then. */
  readonly lifetime = new Subscription();
  private readonly open = new Map<unknown, OpenQuestion>();
  /** Answers in transit count towards the limit too, or a server that reads none could pile them up. */
  private sending = 0;

  constructor(
    private readonly settings: Settings,
    private readonly send: (message: OutgoingMessage, headers?: HeaderValues) => Observable<unknown>,
  ) {}

  /** If `call` is only `inferred`, the server may still wait after that call has ended, so it then gets an error. */
  ask(question: ServerQuestion, call: Recipient | undefined, inferred: boolean): void {
    const { id } = question;
    const { limits, onQuestion, skip } = this.settings;
    const fail = (error: Error): void => {
      if (call && !call.subscriber.closed) call.subscriber.error(withMayHaveRun(error, true));
      else if (!this.lifetime.closed) skip(error);
    };
    if (this.open.has(id)) return;
    if (this.open.size + this.sending >= limits.questions) {
      return fail(tooLarge('open questions', 'questions', limits.questions));
    }

    const reply = (outcome: object): void => {
      this.sending++;
      this.send({ jsonrpc: '2.0', id, ...outcome }, call?.request.headers)
        .pipe(finalize(() => this.sending--))
        .subscribe({ error: fail });
    };
    if (question.method === 'ping') return reply({ result: {} });

    const waiting = new Subscription(() => {
      const abandoned = this.open.delete(id);
      if (abandoned && inferred) reply({ error: { code: CANCELLED, message: 'The call that was asked has ended.' } });
    });
    this.open.set(id, { call, waiting });
    (call?.subscriber ?? this.lifetime).add(waiting);
    if (waiting.closed) return;
    const answer$ = answerTo(question, call?.request.onQuestion ?? onQuestion);
    waiting.add(answer$.subscribe((outcome) => this.remove(id) && reply(outcome)));
  }

  /** Stops waiting for a question's answer, and sends nothing to the server. */
  remove(id: unknown): OpenQuestion | undefined {
    const question = this.open.get(id);
    this.open.delete(id);
    question?.waiting.unsubscribe();
    return question;
  }
}
