import { InvalidArgumentsError, type McpCall, type McpError, type McpOperator } from 'mcp-rx';
import { asyncScheduler, defer, finalize } from 'rxjs';
import { stringifyJson } from '../src/protocol/json.js';
import { isSubscription } from '../src/protocol/messages.js';
import { checkOptions, DELAY, FLAG, type Rule } from './shared/checks.js';
import { runSafely } from './shared/run-safely.js';
import { type Observation, observe } from './observe.js';

const LEVELS = ['info', 'warn', 'error'] as const;

/** As pino's and Bunyan's: the fields, then the message. */
export type Logger = Record<'info' | 'warn' | 'error', (fields: object, message: string) => unknown>;

/** The options of {@link log}. */
interface LogOptions {
  /** Default: a line of JSON on the console. */
  readonly logger?: Logger;
  /** Adds the arguments of a tool or a prompt. */
  readonly arguments?: boolean;
  /** Adds the result. */
  readonly results?: boolean;
  /** Also logs a warning for a call that is still running after this long. Subscriptions are exempt. */
  readonly slowAfterMs?: number;
}

const LOGGER: Rule = [
  (logger) => LEVELS.every((level) => typeof (logger as Partial<Logger> | null)?.[level] === 'function'),
  'an object with info, warn and error methods',
];

const MAX_TEXT = 256;

/** Writes one structured line for each call, when it ends. */
export function log(options: LogOptions = {}): McpOperator {
  checkOptions('log', options, { logger: LOGGER, arguments: FLAG, results: FLAG, slowAfterMs: DELAY });
  const { logger = console, slowAfterMs } = options;
  const write = (level: keyof Logger, fields: object, msg: string): unknown => {
    if (logger !== console) return logger[level](fields, msg);
    // The console would spread an object over many lines.
    const time = new Date(asyncScheduler.now()).toISOString();
    return console[level](stringifyJson({ time, level, msg, ...fields }));
  };
  const logEnd = observe((observation) => write(levelOf(observation), fieldsOf(observation, options), 'mcp call'));
  return (source, call) => {
    if (slowAfterMs === undefined || isSubscription(call.method)) return logEnd(source, call);
    const warn = (): unknown =>
      write('warn', fieldsOf({ call, durationMs: slowAfterMs }, options), 'mcp call is still running');
    return defer(() => {
      const timer = asyncScheduler.schedule(() => runSafely(warn), slowAfterMs);
      return logEnd(source, call).pipe(finalize(() => timer.unsubscribe()));
    });
  };
}

/** Only a crash has the level `error`. A deliberate failure is a warning. */
function levelOf({ reason }: Observation): keyof Logger {
  if (reason === undefined) return 'info';
  return reason === 'crash' ? 'error' : 'warn';
}

function fieldsOf(observation: Partial<Observation> & { call: McpCall }, options: LogOptions): object {
  const { call, taskId, error, response, ...ending } = observation;
  return {
    method: clip(call.method),
    // Not `name`, which pino keeps for the logger's own.
    target: clip(call.name),
    id: clip(call.id),
    ...ending,
    protocolVersion: call.protocolVersion,
    subject: call.auth?.subject,
    // A whole id would let a reader of the log into the session or the task.
    session: call.sessionId?.slice(0, 8),
    task: taskId?.slice(0, 8),
    error: error === undefined ? undefined : describe(error, options),
    arguments: options.arguments ? call.params.arguments : undefined,
    result: options.results ? response?.result : undefined,
  };
}

function describe(error: unknown, options: LogOptions): object {
  const { name, code, message = typeof error === 'string' ? error : undefined } = Object(error) as Partial<McpError>;
  // Some schema libraries quote the value that they refuse.
  const quotesArguments = error instanceof InvalidArgumentsError && !options.arguments;
  return { name, code, message: quotesArguments ? undefined : clip(message) };
}

/** A client can make these as long as its request. */
function clip(value: unknown): unknown {
  return typeof value === 'string' && value.length > MAX_TEXT ? `${value.slice(0, MAX_TEXT)}…` : value;
}
