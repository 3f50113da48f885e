import { ignoreRejection, isPromise } from '../../protocol/eventually.js';
import { type Fields, isObject, viaJson, withoutUndefined } from '../../protocol/json.js';
import { isProgressValue, notificationFor, outputsIn, resultsFor } from './returned.js';

const ENVELOPE = ['jsonrpc', 'id', 'method', 'params', 'result', 'error'];

/** Whether a value is an error response, or the response of a tool that failed. */
export function isFailure(message: unknown): message is Fields {
  if (!isObject(message) || message.jsonrpc === undefined) return false;
  return message.error !== undefined || (isObject(message.result) && Boolean(message.result.isError));
}

/** Whether a message fits what a diagram's letter stands for. A failure fits only an expectation that names it. */
export function fitsMessage(message: unknown, expected: unknown): boolean {
  return fitsPartially(message, expected) && !(isFailure(message) && alsoFitsSuccess(message, expected));
}

/** An expectation names a failure if it rejects the same response without its `error` or `isError`. */
function alsoFitsSuccess(failure: Fields, expected: unknown): boolean {
  const result = withoutUndefined({ ...(failure.result as Fields), isError: undefined });
  try {
    return fitsPartially({ jsonrpc: failure.jsonrpc, id: failure.id, result }, expected);
  } catch {
    return false; // A function such as `({ error }) => error.code === 1` takes only failures.
  }
}

function fitsPartially(message: unknown, expected: unknown): boolean {
  if (typeof expected === 'function' || !isObject(message)) return fits(message, expected, true);
  if (isProgressValue(expected)) return fits(message, notificationFor(expected), true);
  const { result } = message;
  if (isObject(result) && !result.isError && resultsFor(expected).some((it) => fits(result, it, true))) return true;
  const outputs = outputsIn(result);
  if (!isObject(expected)) return outputs.some((output) => fits(output, expected, true));

  // Only one part of the message is compared. A test for an absent field would pass on any part that never has it.
  const keys = Object.keys(expected);
  const output = outputs.filter(isObject).find((it) => keys.some((key) => key in it));
  if (keys.includes('isError')) return fits(result, expected, true);
  if (output && fits(output, expected, true)) return true;
  // A structured output's `id` must not match the response's. A key whose value is an object, such as `result`, may.
  if (output && keys.some((key) => key in output && !isContainer(expected[key]))) return false;
  const whole = keys.every((key) => ENVELOPE.includes(key));
  return fits(whole ? message : (message.params ?? result ?? message.error), expected, true);
}

const isContainer = (value: unknown): boolean => typeof value === 'object' && value !== null;

/** Deep equality. In a partial match, an object may have more keys, and a function or a RegExp is a predicate. */
export function fits(actual: unknown, expected: unknown, partial: boolean): boolean {
  if (Object.is(actual, expected)) return true;
  if (partial && typeof expected === 'function')
    return Boolean(refusePromise((expected as (it: unknown) => unknown)(actual)));
  if (partial && expected instanceof RegExp) return typeof actual === 'string' && actual.search(expected) >= 0;
  if (typeof expected !== 'object' || expected === null) return false;
  refusePromise(expected);
  // The protocol of `expect.any()` and its kin, in Vitest, Jest, Jasmine and Bun.
  const { asymmetricMatch } = expected as { asymmetricMatch?: (value: unknown) => boolean };
  if (asymmetricMatch) return asymmetricMatch.call(expected, actual);
  // In a message, a Date or a URL has become its text.
  if (partial && typeof actual === 'string' && 'toJSON' in expected) return viaJson(expected) === actual;
  if (typeof actual !== 'object' || actual === null) return false;

  if (Symbol.iterator in expected || Symbol.iterator in actual) {
    if (actual.constructor.name !== expected.constructor.name) return false;
    const [got, wanted] = [actual, expected].map((list) => [...(list as Iterable<unknown>)]) as [unknown[], unknown[]];
    return got.length === wanted.length && wanted.every((entry, at) => fits(got[at], entry, partial));
  }
  if (expected instanceof Date) return actual instanceof Date && +actual === +expected;
  if (isOpaque(expected) || (!partial && isOpaque(actual))) {
    const text = textOf(expected);
    return tagOf(actual) === tagOf(expected) && text !== tagOf(expected) && textOf(actual) === text;
  }
  const keys = [
    ...Object.keys(expected),
    ...(partial ? [] : Object.keys(actual)),
    ...(expected instanceof Error ? ['name', 'message'] : []),
  ];
  return keys.every((key) => fits((actual as Fields)[key], (expected as Fields)[key], partial));
}

/** A promise is truthy and has no fields, so it would match whatever came. */
function refusePromise(value: unknown): unknown {
  if (!isPromise(value)) return value;
  ignoreRejection(value);
  throw new TypeError(
    'A value in a diagram is a promise, or a function that gives one. Await it first, or drop async.',
  );
}

/** A built-in such as a URL or a Response, whose state is in no key. Only its text, if it has one, tells two apart. */
function isOpaque(value: object): boolean {
  return !(value instanceof Error) && tagOf(value) !== '[object Object]' && Object.keys(value).length === 0;
}

function tagOf(value: object): string {
  return Object.prototype.toString.call(value);
}

function textOf(value: unknown): string {
  return String(value);
}
