export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;
export const HEADER_MISMATCH = -32020;
export const MISSING_CAPABILITY = -32021;
export const UNSUPPORTED_VERSION = -32022;
/** MCP has no code for a cancelled request. This is the Language Server Protocol's, outside the reserved range. */
export const CANCELLED = -32800;
/** In the revisions that have sessions. Later ones say `INVALID_PARAMS`. */
export const RESOURCE_NOT_FOUND = -32002;

/** Makes `instanceof` hold between the package's ESM and CJS copies, which one program may load together. */
export function brand(type: { prototype: Error }, name: string): void {
  const mark = Symbol.for(`mcp-rx.${name}`);
  type.prototype.name = name;
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      try {
        return this === type ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
      } catch {
        return false; // Anything can be thrown, a revoked Proxy too.
      }
    },
  });
}

/** Ends a call with this JSON-RPC error. */
export class McpError extends Error {
  static {
    brand(this, 'McpError');
  }

  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
    // Clients discard a response with any other code, and go on waiting.
    if (!Number.isInteger(code))
      throw new TypeError('McpError takes a whole number first: new McpError(code, message).');
  }
}

/** Why a call failed, as logs and metrics tell it. Later releases may add members. */
export type FailureReason =
  | 'invalid-arguments'
  | 'rate-limit'
  | 'queue-full'
  | 'deadline'
  | 'not-approved'
  | 'refused'
  | 'upstream-down'
  | 'crash';

/** What a `ToolError` can be told beside its message. */
interface ToolErrorOptions extends ErrorOptions {
  /** Default: `refused`. */
  readonly reason?: Exclude<FailureReason, 'crash'>;
}

/** An expected failure, whose message is meant for the model. It is never masked, and never goes to `onError`. */
export class ToolError extends Error {
  static {
    brand(this, 'ToolError');
    Object.defineProperty(this.prototype, 'reason', { value: 'refused', writable: true });
  }

  /** Why the call failed, for logs and metrics. A subclass may keep a reason of its own here. */
  declare reason?: unknown;

  constructor(message?: string, options?: ToolErrorOptions) {
    super(message, options);
    if (options?.reason) this.reason = options.reason;
  }
}

/** Arguments that fail their schema. The message names each bad field. */
export class InvalidArgumentsError extends ToolError {
  static {
    brand(this, 'InvalidArgumentsError');
    Object.defineProperty(this.prototype, 'reason', { value: 'invalid-arguments', writable: true });
  }
}

/** The message of anything that can be thrown, and never its stack. */
export function messageOf(error: unknown): string {
  try {
    const message = typeof error === 'string' ? error : (error as { message?: unknown } | null | undefined)?.message;
    if (typeof message === 'string' && message !== '') return message;
  } catch {
    // Its getter threw.
  }
  return 'Unknown error';
}
