import { defer, filter, finalize, map, mergeMap, NEVER, Observable, of, Subject, take, takeUntil, tap } from 'rxjs';
import type { AskOptions } from '../../definitions/context.js';
import { elicitation } from '../../definitions/schemas/form.js';
import { checkOptions, DURATION, NAME } from '../../protocol/checks.js';
import { INVALID_PARAMS, McpError, messageOf, MISSING_CAPABILITY, ToolError } from '../../protocol/errors.js';
import { isPromise } from '../../protocol/eventually.js';
import { type Fields, isObject, quote, withoutUndefined } from '../../protocol/json.js';
import type { Answer, ServerQuestion } from '../../protocol/messages.js';
import { answerError, type Question, type QuestionMethod, QUESTIONS } from '../../protocol/questions.js';
import { DEFINITION_METHODS } from '../../protocol/revisions.js';
import { jsonCopy } from '../../protocol/serializable.js';
import { after, MAX_DELAY_MS, resumeOn, unrefTimer } from '../../protocol/time.js';
import type { Execution } from '../execution.js';
import type { FunctionRun } from '../functions/function-run.js';
import { OpenQuestions } from './open-questions.js';
import type { PendingQuestion, Replay } from './replay.js';
import { fingerprint } from './request-state.js';

const DEFAULT_TIMEOUT_MS = 10 * 60_000;

/** Sends a question (elicitation, sampling or roots), and validates the answer. It throws if asking is not allowed. */
export function ask(
  run: FunctionRun,
  method: QuestionMethod,
  given: Fields,
  options: AskOptions = {},
): Observable<unknown> {
  const { execution } = run;
  if (!Object.hasOwn(QUESTIONS, method)) {
    throw new TypeError(`${quote(method)} is no question. Ask one of ${Object.keys(QUESTIONS).join(', ')}.`);
  }
  checkOptions(method, options, { key: NAME, timeoutMs: DURATION });
  checkMayAsk(execution, method, given);
  const { params, check } = method === 'elicitation/create' ? elicitation(given) : { params: given, check: undefined };
  const timeoutMs = Math.min(options.timeoutMs ?? DEFAULT_TIMEOUT_MS, MAX_DELAY_MS);
  // What cannot be serialized fails here, where the function can catch it.
  const question = { method, params: jsonCopy(params, method) as Fields, key: options.key, timeoutMs };
  const answer$ = execution.replay ? askWithReplay(run, execution.replay, question) : askInSession(run, question);
  return answer$.pipe(
    mergeMap((answer) => {
      const checked = check ? check(answer) : answer;
      return isPromise(checked) ? checked : of(checked);
    }),
  );
}

function checkMayAsk({ call, revision, peer, replay }: Execution, method: QuestionMethod, params: Fields): void {
  if (!DEFINITION_METHODS.has(call.method)) {
    const allowed = [...DEFINITION_METHODS].join(', ');
    throw new ToolError(`${method} cannot be asked during ${call.method}, only during ${allowed}.`);
  }
  if (!replay && !peer.session) {
    throw new ToolError(
      `${method} cannot be asked of a ${revision.version} client without a session. Send initialize first, turn off ` +
        "HTTP's stateless option, or use a 2026-07-28 client.",
    );
  }
  const requiredCapabilities = QUESTIONS[method].missing(call.client.capabilities, params);
  if (!requiredCapabilities) return;
  const message = `${method} needs the capability ${JSON.stringify(requiredCapabilities)}, which the client did not declare.`;
  throw revision.sessions
    ? new ToolError(message)
    : new McpError(MISSING_CAPABILITY, message, { requiredCapabilities });
}

function askInSession(run: FunctionRun, question: Question): Observable<Fields> {
  const session = run.execution.peer.session!;
  const id = session.nextQuestionId();
  const { params } = question;
  const sent = params.mode === 'url' ? { ...params, elicitationId: params.elicitationId ?? id } : params;
  return emit(run, id, { ...question, params: sent }, (shown) => session.answerTo(shown));
}

/** In 2026-07-28 an earlier request may have brought the answer. If not, a follow-up request or the task will. */
function askWithReplay(run: FunctionRun, replay: Replay, asked: Question): Observable<Fields> {
  const { execution } = run;
  const { task } = execution;
  const question = { ...asked, params: withoutUndefined({ ...asked.params, elicitationId: undefined }) };
  const hash = fingerprint(question, replay.state.seed);
  const id = `${run.idPrefix}${hash}`;
  // A retry deletes answers from the state, but not from a task's store. So a task numbers its questions across retries.
  const [inRun, inCall] = [run.count(`question ${id}`), execution.count(`question ${id}`)];
  const stateId = `${id}:${task ? inCall : inRun}`;
  const key = wireKey(run, question.key);
  replay.markUsed(run.idPrefix, stateId);

  const known = replay.answerTo(stateId, key);
  if (known) {
    const problem = answerError(question.method, known.answer);
    if (!problem) return of(structuredClone(known.answer) as Fields);
    // The request is invalid. The error bypasses the function, whose `catch` must not take it for a refusal.
    run.suspend(new McpError(INVALID_PARAMS, problem));
    return NEVER;
  }
  if (task) return emit(run, `${question.key ?? 'question'}-${stateId}`, question, (shown) => task.answerTo(shown));
  if (execution.peer.ephemeral && replay.actionAtQuestion(execution.definition?.rerun, execution.peer) === 'park') {
    throw new ToolError(
      `${question.method} cannot be asked, because this host keeps no call between requests, and the tool is not ` +
        'marked as safe to run again. Give it rerun: true, or put its side effects in remember().',
    );
  }

  const answer$ = new Subject<unknown>();
  const pending: PendingQuestion = { ...question, stateId, answer$, shown: false, suspend: () => run.suspend() };
  const record = (answer: unknown): void => void (replay.state.answers[stateId] = structuredClone(answer));
  const answered$ = resumeOn(answer$.pipe(tap(record))).pipe(map(() => ({ result: replay.state.answers[stateId] })));
  // For the shown question with the longest timeout, the parked call's timer applies instead, and cancels the call.
  const hasLonger = (): boolean => [...replay.pending.values()].some(({ timeoutMs }) => timeoutMs > question.timeoutMs);
  const timeout$ = unrefTimer(question.timeoutMs).pipe(filter(() => !pending.shown || hasLonger()));
  replay.pending.set(key, pending);
  return emit(run, key, question, () => answered$, timeout$).pipe(
    map((answer) => structuredClone(answer)),
    finalize(() => replay.pending.delete(key)),
  );
}

/** The question's key in `inputRequests`, which is unique within the call. */
function wireKey({ execution, idPrefix }: FunctionRun, given: string | undefined): string {
  const base = given ?? `${idPrefix}question`;
  for (;;) {
    const count = execution.count(`key base ${base}`);
    const key = count === 1 && given ? base : `${base}-${count}`;
    if (execution.count(`key ${key}`) === 1) return key;
  }
}

/** Emits a question as a message of the call, and waits for its answer. Unsubscribing withdraws it. */
function emit(
  { execution, out }: FunctionRun,
  id: string,
  { method, params, timeoutMs }: Question,
  answerTo: (shown: ServerQuestion) => Observable<Answer>,
  timeout$ = after(timeoutMs),
): Observable<Fields> {
  const questions = (execution.questions ??= new OpenQuestions());
  const question: ServerQuestion = { jsonrpc: '2.0', id, method, params };
  const answer$ = new Observable<Answer>((subscriber) => {
    questions.open(id, out);
    subscriber.add(() => questions.close(id, false));
    // This also ends a subscription that the function has left behind.
    out.add(subscriber);
    out.next(question);
    if (!subscriber.closed) defer(() => answerTo(questions.asShown(question))).subscribe(subscriber);
  });
  const timedOut = (): never => {
    throw new ToolError(`The client did not answer ${method} within ${timeoutMs} ms.`);
  };
  return answer$.pipe(
    tap(() => questions.close(id, true)),
    takeUntil(timeout$.pipe(tap(timedOut))),
    take(1),
    map(({ result, error }) => {
      if (isObject(error)) throw new ToolError(`The client refused ${method}: ${messageOf(error)}`, { cause: error });
      const problem = answerError(method, result);
      if (problem) throw new ToolError(problem);
      execution.peer.answered?.(result as Fields);
      return result as Fields;
    }),
  );
}
