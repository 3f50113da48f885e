import { isObject, quote } from '../protocol/json.js';
import type { CallToolResult } from '../protocol/types.js';

/** What follows a definition in `callTool`. The arguments may be left out if none is required. */
export type CallParameters<Args, Options> =
  Record<never, never> extends Args ? [args?: Args, options?: Options] : [args: Args, options?: Options];

/** A value as it is after a trip through JSON, where a Date is text. */
type Received<T> = T extends { toJSON(): infer Json }
  ? Json
  : T extends object
    ? { [K in keyof T]: Received<T[K]> }
    : T;

/** Before 2026-07-28, structured content that is no object comes wrapped in one. */
type Structured<T> = [T] extends [object]
  ? [T] extends [readonly unknown[]]
    ? T | { result: T }
    : T
  : T | { result: T };

/** The result of a tool whose `output` schema gives `Output`. Only a success is sure to have structured content. */
export type TypedResult<Output> = unknown extends Output
  ? CallToolResult
  : Omit<CallToolResult, 'isError' | 'structuredContent'> &
      (
        | { readonly isError?: false; readonly structuredContent: Structured<Received<Output>> }
        | { readonly isError: true; readonly structuredContent?: Structured<Received<Output>> }
      );

/** The name that `callTool` was given, by itself or in a definition. */
export function toolName(tool: unknown): string {
  if (typeof tool === 'string') return tool;
  if (isObject(tool) && tool.kind === 'tool') return tool.name as string;
  throw new TypeError(
    `callTool: expected a name, as in callTool('add', { a: 1 }), or what tool() returns, but got ${quote(tool)}.`,
  );
}
