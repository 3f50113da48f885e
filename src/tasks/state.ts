import { isProgress, isQuestion, type ServerNotification, type ServerQuestion } from 'mcp-rx';
import { CANCELLATION } from '../protocol/messages.js';
import type { State, TaskStatus } from './wire.js';

const MAX_MESSAGE = 1000;

/** A task's state during a run. Only `State` is stored. */
export interface RunState extends State {
  /** The questions that were answered before this run. It repeats them, and gets their answers at once. */
  readonly answered?: readonly string[];
  /** The questions that the previous run left open, and that this one has yet to ask. */
  readonly inherited?: readonly string[];
}

/** The state after a message of the call. It is the same object if the message changes nothing. */
export function fold(state: RunState, message: ServerNotification | ServerQuestion): RunState {
  const { questions = {}, answered = [], inherited = [] } = state;
  const without = (keys: readonly unknown[]): State['questions'] =>
    Object.fromEntries(Object.entries(questions).filter(([key]) => !keys.includes(key)));

  if (isProgress(message)) {
    const { progress, total, message: text } = message.params;
    const count = total === undefined ? progress : `${progress} of ${total}`;
    return { ...state, statusMessage: String(text ?? count).slice(0, MAX_MESSAGE) };
  }
  if (isQuestion(message) && !answered.includes(message.id)) {
    const { id, method, params } = message;
    // With a new question, this run has diverged from the previous one, whose questions are then obsolete.
    const open = { ...(inherited.includes(id) ? questions : without(inherited)), [id]: { method, params } };
    return { ...state, questions: open, inherited: inherited.filter((key) => key !== id) };
  }
  return message.method === CANCELLATION ? { ...state, questions: without([message.params?.requestId]) } : state;
}

export function statusOf({ questions = {} }: State): TaskStatus {
  return Object.keys(questions).length > 0 ? 'input_required' : 'working';
}
