import { forkJoin, map, type Observable } from 'rxjs';
import { type Fields, isObject, quote } from '../../protocol/json.js';
import type { ServerQuestion } from '../../protocol/messages.js';
import { answerTo } from '../connection/answer.js';
import { ConnectionError, tooLarge } from '../errors.js';
import type { QuestionHandler } from '../options.js';

/** The questions of an `input_required` result or of a task. Their ids are their keys. */
export function questionsIn({ inputRequests }: Fields, max: number): ServerQuestion[] {
  const entries = isObject(inputRequests) ? Object.entries(inputRequests) : [];
  if (entries.length > max) throw tooLarge('open questions', 'questions', max);
  return entries.map(([id, request]) => {
    if (isObject(request) && typeof request.method === 'string' && isObject(request.params ?? {})) {
      return { ...request, jsonrpc: '2.0', id } as ServerQuestion;
    }
    const message = `The server's input request ${quote(id)} needs a method, and params that are an object.`;
    throw new ConnectionError('malformed', message);
  });
}

/** Emits the `inputResponses` that answer these questions. */
export function answerAll(questions: ServerQuestion[], onQuestion: QuestionHandler | undefined): Observable<Fields> {
  const entries = questions.map((question) =>
    answerTo(question, onQuestion).pipe(
      map(({ result, error }) => {
        // The revision has no way to send an error in place of an answer.
        if (error) throw new Error(`The client refused ${question.method}, and gave the call up: ${error.message}`);
        return [question.id, result] as const;
      }),
    ),
  );
  return forkJoin(entries).pipe(map((answers) => Object.fromEntries(answers)));
}
