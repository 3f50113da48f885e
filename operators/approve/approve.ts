import { around, callState, type McpCall, McpError, type McpOperator, ToolError } from 'mcp-rx';
import { MISSING_CAPABILITY } from '../../src/protocol/errors.js';
import { ignoreRejection } from '../../src/protocol/eventually.js';
import { DEFINITION_METHODS } from '../../src/protocol/revisions.js';
import { check, checkOptions, LIMIT, type Rule } from '../shared/checks.js';
import { isProtocolMethod } from '../shared/protocol-methods.js';
import { oneLine, showArguments, visible } from './show.js';

/** The options of {@link approve}. */
interface ApproveOptions {
  /** The question, or a function that words it for a call. The tool's name and its arguments are always shown below it. */
  readonly message?: string | ((call: McpCall) => string);
  /** How many characters of arguments the form may show. A call with more is refused. Default: 8,000. */
  readonly maxChars?: number;
}

const isText = (value: unknown): boolean => typeof value === 'string' && value !== '';
const MESSAGE: Rule = [(value) => isText(value) || typeof value === 'function', 'a string or a function of the call'];

const KINDS = new Map([
  ['tools/call', 'Tool'],
  ['prompts/get', 'Prompt'],
  ['resources/read', 'Resource'],
]);

const NO_FIELDS = { type: 'object', properties: {} } as const;

/**
 * Asks the user before a tool runs, with a form that shows the tool and its arguments. Unless the user accepts, the call
 * fails with the reason `not-approved`, and the tool does not run. So it does if the client cannot be asked.
 */
export function approve(options: ApproveOptions = {}): McpOperator {
  checkOptions('approve', options, { message: MESSAGE, maxChars: LIMIT });
  const ask = around(async (call, next, { mcp }) => {
    const form = { message: questionFor(call, options), requestedSchema: NO_FIELDS };
    const { action } = await mcp.elicit(form, { key: 'approve' }).catch((cause: unknown) => {
      const cannotAsk = cause instanceof ToolError || (cause instanceof McpError && cause.code === MISSING_CAPABILITY);
      throw cannotAsk ? notApproved(`It needs the user's approval, which could not be had: ${cause.message}`) : cause;
    });
    if (action === 'accept') return next();
    throw notApproved(action === 'decline' ? 'The user declined it.' : 'The user closed the request for approval.');
  });
  return (source, call) => (needsApproval(call) ? ask(source, call) : source);
}

/**
 * On a server's list it sees every request. Those that only keep the protocol going pass, and so do those that the server
 * will refuse as unknown. An extension's method may do anything, and so does not.
 */
function needsApproval(call: McpCall): boolean {
  const { method } = call;
  if (DEFINITION_METHODS.has(method)) return true;
  if (isProtocolMethod(method)) return false;
  return callState(call).methods?.has(method) ?? true;
}

function questionFor(call: McpCall, { message = 'Allow this call?', maxChars = 8000 }: ApproveOptions): string {
  const question = typeof message === 'string' ? message : checkedLine(message(call));
  // From `params`, which is what will run: an operator further out may have replaced them.
  const { name, uri, arguments: args } = call.params;
  const target = visible((call.method === 'resources/read' ? uri : name) ?? call.method);
  const shown = showArguments(args ?? {});
  if (shown.length > maxChars || target.length > 2000) {
    throw notApproved(`It needs approval, and is too large to show to the user: the limit is ${maxChars} characters.`);
  }
  return `${question}\n\n${KINDS.get(call.method) ?? 'Method'}: ${target}\n\n${shown || 'It has no arguments.'}`;
}

function checkedLine(question: string): string {
  ignoreRejection(question);
  check('approve', 'what message returns', question, [isText, 'a string']);
  return oneLine(question);
}

function notApproved(why: string): ToolError {
  return new ToolError(`The call was not run. ${why}`, { reason: 'not-approved' });
}
