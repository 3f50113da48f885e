import { type Completer, McpError } from 'mcp-rx';
import { catchError, EMPTY, fromEvent, lastValueFrom, takeUntil, throwError } from 'rxjs';
import { METHOD_NOT_FOUND } from '../../protocol/errors.js';
import { type Fields, isObject } from '../../protocol/json.js';
import { type CallTarget, forward } from './forward.js';

/** For each argument of a prompt or variable of a template, a function that asks the upstream for suggestions. */
export function completers(names: readonly string[], ref: Fields, upstream: CallTarget): Record<string, Completer> {
  const completer =
    (name: string): Completer =>
    async (value, context, others) => {
      const params = { ref, argument: { name, value }, context: { arguments: others } };
      const result$ = forward(upstream, params, context).pipe(
        // The proxy offers completion for all its upstreams, and this one has none.
        catchError((error: unknown) =>
          error instanceof McpError && error.code === METHOD_NOT_FOUND ? EMPTY : throwError(() => error),
        ),
        takeUntil(fromEvent(context.signal, 'abort')),
      );
      const completion = (await lastValueFrom(result$, { defaultValue: undefined }))?.completion;
      const values: unknown = isObject(completion) && completion.values;
      return Array.isArray(values) ? values.filter((it) => typeof it === 'string') : [];
    };
  return Object.fromEntries(names.map((name) => [name, completer(name)]));
}
