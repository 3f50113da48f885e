import type { Subscriber } from 'rxjs';
import type { McpCall } from '../../definitions/call.js';
import { fitContent } from '../../protocol/content.js';
import type { Fields } from '../../protocol/json.js';
import { severity } from '../../protocol/logging.js';
import {
  isLog,
  isProgress,
  isQuestion,
  isResponse,
  META,
  metaOf,
  respond,
  type ServerMessage,
} from '../../protocol/messages.js';
import { CACHEABLE_METHODS, DEFINITION_METHODS } from '../../protocol/revisions.js';
import { withObjectOutput, withObjectSchemas } from '../../protocol/structured.js';
import type { CacheHint } from '../../protocol/types.js';
import type { Execution } from '../execution.js';
import { serializeMessage } from '../lists/listings.js';
import { internalError } from './errors.js';

const NOT_CACHED: CacheHint = { ttlMs: 0, cacheScope: 'private' };

/** Maps a message and its JSON to the emitted value, so that a transport need not serialize again. */
export type Encode<T> = (message: ServerMessage, json: string) => T;

/** Sends a call's messages as the reply to one request, in the form that the request's revision needs. */
export class Responder {
  private highestProgress = -Infinity;

  constructor(
    readonly request: McpCall,
    readonly subscriber: Subscriber<unknown>,
    private readonly encode: Encode<unknown>,
  ) {}

  /** A message that cannot be serialized is reported and left out. If it is the response, an error takes its place. */
  send(given: ServerMessage, execution: Execution): void {
    if (!this.wants(given, execution)) return;
    let value: unknown;
    try {
      const message = this.fit(given, execution);
      value = this.encode(message, serializeMessage(message));
    } catch (error) {
      if (!isResponse(given)) return execution.report(error);
      execution.sendError = error;
      return this.send(internalError(error, execution), execution);
    }
    this.subscriber.next(value);
    if (isResponse(given)) this.subscriber.complete();
  }

  /** Drops logs below the client's level, and progress that does not increase, as after a `retry`. */
  private wants(message: ServerMessage, { revision, peer }: Execution): boolean {
    if (isLog(message)) {
      // In 2026-07-28, a request that names no level gets no logs.
      const level = revision.sessions
        ? (peer.session?.logLevel ?? 'debug')
        : metaOf(this.request.params)[META.logLevel];
      return severity(level) >= 0 && severity(message.params?.level) >= severity(level);
    }
    if (!isProgress(message)) return true;
    if (!(message.params?.progress > this.highestProgress)) return false;
    this.highestProgress = message.params.progress;
    return true;
  }

  private fit(message: ServerMessage, execution: Execution): ServerMessage {
    if (isQuestion(message)) {
      return { ...message, params: message.params && fitContent(message.params, execution.revision) };
    }
    if (!isResponse(message)) return message;
    // The response may have the id of an earlier request, or of another call that an operator shares it with.
    if (message.error) return { jsonrpc: '2.0', id: this.request.id, error: message.error };
    return respond(this.request, this.fitResult(message.result, execution));
  }

  private fitResult(result: Fields, { revision, server, definition }: Execution): Fields {
    const { method, params } = this.request;
    if (revision.sessions) {
      if (method === 'tools/list') return withObjectSchemas(result);
      if (!DEFINITION_METHODS.has(method)) return result;
      return fitContent(withObjectOutput(result, definition?.outputSchema), revision);
    }
    const fitted: Fields = { resultType: 'complete', ...result };
    fitted._meta = { [META.serverInfo]: server.info, ...metaOf(result) };
    if (fitted.resultType !== 'complete' || !CACHEABLE_METHODS.has(method)) return fitted;
    // A result that depends on answers must not be cached, as they are not part of a cache's key.
    if (params.requestState ?? params.inputResponses) return { ...fitted, ...NOT_CACHED };
    const { ttlMs, cacheScope } = server.cacheHint ?? NOT_CACHED;
    fitted.ttlMs ??= ttlMs;
    fitted.cacheScope ??= cacheScope;
    return fitted;
  }
}
