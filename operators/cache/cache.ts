import { callState, isResponse, type McpCall, type McpOperator, respond, type ServerMessage } from 'mcp-rx';
import { concat, defer, finalize, type Observable, of, switchMap } from 'rxjs';
import { parseResult } from '../../src/protocol/integers.js';
import { serialize } from '../../src/protocol/serializable.js';
import type { CallerKey } from '../shared/caller.js';
import { checkOptions, DURATION, FUNCTION, LIMIT } from '../shared/checks.js';
import { ExpiringMap } from '../shared/expiring-map.js';
import { type Flight, shareRun } from './flight.js';
import { declaresWrite, requestKey } from './key.js';

/** The options of {@link cache}. */
interface CacheOptions {
  /** How long a result is kept. */
  readonly ttlMs: number;
  /** How many results are kept. Default: 1,000. */
  readonly max?: number;
  /** Says which calls share results. Default: those with the same `auth`, session, client and `locals`. */
  readonly key?: CallerKey;
}

/** Answers a caller's repeated request with its earlier result, for `ttlMs`. Equal calls that overlap run once. */
export function cache(options: CacheOptions): McpOperator {
  checkOptions('cache', options, { ttlMs: DURATION, max: LIMIT, key: FUNCTION }, ['ttlMs']);
  const { ttlMs, max = 1000, key } = options;
  // As JSON, so that nothing that a tool or an operator later does to a result reaches the next call.
  const results = new ExpiringMap<string>(ttlMs, max);
  const flights = new Map<string, Flight>();

  return (source, call) =>
    defer(() => {
      const request = requestKey(call, key);
      if (request === undefined) return source;
      const hit = results.get(request);
      if (hit) return answer(call, hit.value);

      const own = shareRun(source, call, (last) => {
        close();
        // Checked again, as a tool from a list function is found only inside the server's operators.
        const json = declaresWrite(call) ? undefined : reusableJson(last);
        if (json !== undefined) results.ensure(request, json, json.length);
        return json;
      });
      const close = (): unknown => flights.get(request) === own && flights.delete(request);
      const running = flights.get(request);
      if (!running) {
        flights.set(request, own);
        // No call may join once the leader has left, or overlapping calls could keep a hung run alive for ever.
        return own.run$.pipe(finalize(close));
      }
      // The same cache may be listed twice on a call's way, and then the call would wait for itself.
      if (callState(running.leader) === callState(call)) return own.run$;
      const rest$ = running.result$.pipe(switchMap((json) => (json === undefined ? own.run$ : answer(call, json))));
      return concat(running.follow(call), rest$);
    });
}

/** A successful result as JSON. A failure, a round's questions and a task's handle each belong to one call. */
function reusableJson(message: ServerMessage | undefined): string | undefined {
  const result = message && isResponse(message) && message.result;
  if (!result || result.isError || (result.resultType ?? 'complete') !== 'complete') return undefined;
  try {
    return serialize(result, 'A result');
  } catch {
    return undefined; // The server fails to serialize it too, and reports that.
  }
}

function answer(call: McpCall, json: string): Observable<ServerMessage> {
  callState(call).cached = true;
  return of(respond(call, parseResult(json) as object));
}
