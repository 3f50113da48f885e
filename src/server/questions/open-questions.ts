import { CANCELLATION, notification, type ServerMessage, type ServerQuestion } from '../../protocol/messages.js';

/** A subscriber to a call's messages: an operator, or the client. */
export interface Sink {
  next(message: ServerMessage): void;
}

/**
 * Tracks which sinks have seen each of a call's questions. Each gets the question's withdrawal
 * (`notifications/cancelled`) exactly once, even if an operator in between has unsubscribed.
 */
export class OpenQuestions {
  /** By id: who has seen the question and not its withdrawal, innermost first. */
  private readonly questions = new Map<
    unknown,
    { readonly seenAt: Set<Sink>; closed: boolean; shown?: ServerQuestion }
  >();

  /** `out` is the stream of the function that asks. */
  open(id: string, out: Sink): void {
    this.questions.set(id, { seenAt: new Set([out]), closed: false });
  }

  /** Records a message at a sink. False drops it: a closed or repeated question, or an unseen one's withdrawal. */
  passes(message: ServerMessage | undefined, sink: Sink): boolean {
    const withdrawn = message?.method === CANCELLATION;
    const question = this.questions.get(withdrawn ? message.params?.requestId : message?.id);
    if (!question) return true;
    if (withdrawn) return question.seenAt.delete(sink);
    if (question.closed || question.seenAt.has(sink)) return false;
    question.seenAt.add(sink);
    question.shown = message as ServerQuestion;
    return true;
  }

  /** The question, after any rewriting by operators. */
  asShown(question: ServerQuestion): ServerQuestion {
    return this.questions.get(question.id)?.shown ?? question;
  }

  /** A question needs no answer any more. Unless it was `answered`, it is withdrawn. */
  close(id: unknown, answered: boolean): void {
    const question = this.questions.get(id);
    if (!question || question.closed) return;
    question.closed = true;
    if (answered) return question.seenAt.clear();
    const withdrawal = notification(CANCELLATION, { requestId: id, reason: 'The server no longer needs an answer.' });
    for (const sink of question.seenAt) {
      question.seenAt.delete(sink);
      sink.next(withdrawal);
    }
  }

  /** Withdraws the questions that a sink has seen, because its stream is about to end. */
  withdrawAt(sink: Sink): void {
    for (const [id, { seenAt }] of this.questions) if (seenAt.has(sink)) this.close(id, false);
  }
}
