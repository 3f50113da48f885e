import { catchError, from, lastValueFrom, map, mergeMap, type Observable } from 'rxjs';
import { paramHeaders } from '../../common/headers.js';
import { HEADER_MISMATCH } from '../../protocol/errors.js';
import { type HeaderParam, headerParamsOf, valueAt } from '../../protocol/header-params.js';
import { type Fields, isObject, quote, stringifyJson } from '../../protocol/json.js';
import { isResponse, respond, type ServerMessage } from '../../protocol/messages.js';
import type { Connection } from '../connection/connection.js';
import { type OutgoingRequest, related } from '../connection/outgoing.js';
import { ErrorResponse } from '../errors.js';
import type { Settings } from '../options.js';
import { readList } from './lists.js';

/** Checking annotations takes quadratic time, and HTTP servers accept few more headers than this. */
const MAX_ANNOTATIONS = 100;
const MAX_ANNOTATED_SIZE = 256 * 1024;

/** In 2026-07-28 over HTTP, repeats in `Mcp-Param` headers the arguments that a tool's schema marks with `x-mcp-header`. */
export class HeaderParams {
  /** From the latest list of tools, whose limits bound it. */
  private readonly byTool = new Map<unknown, readonly HeaderParam[]>();

  constructor(private readonly settings: Settings) {}

  /** As `connection.request`, but it learns from each list of tools, and adds the headers to each call of a tool. */
  request(connection: Connection, request: OutgoingRequest): Observable<ServerMessage> {
    if (connection.isStatelessHttp && request.method === 'tools/call') return this.callTool(connection, request);
    if (!connection.isStatelessHttp || request.method !== 'tools/list') return connection.request(request);
    return connection.request(request).pipe(
      map((message) => {
        if (!isResponse(message) || !Array.isArray(message.result?.tools)) return message;
        const tools = this.learn(message.result.tools, request.params?.cursor === undefined);
        return respond(message, { ...message.result, tools });
      }),
    );
  }

  private callTool(connection: Connection, call: OutgoingRequest): Observable<ServerMessage> {
    const { params = {}, headers, progressToken = call.id } = call;
    const mirrored = (): Record<string, string> => paramHeaders(this.byTool.get(params.name) ?? [], params.arguments);
    const sent = mirrored();
    return connection.request({ ...call, headers: { ...sent, ...headers } }).pipe(
      catchError((error: unknown) => {
        if (!(error instanceof ErrorResponse) || error.code !== HEADER_MISMATCH) throw error;
        // The tool has not run. It may have header parameters that the client has not seen yet.
        const page = (method: string, params: Fields): Promise<Fields> =>
          lastValueFrom(connection.result(related(call, method, params)));
        return from(readList('tools', page, this.settings)).pipe(
          mergeMap((tools) => {
            this.learn(tools, true);
            const latest = mirrored();
            if (JSON.stringify(latest) === JSON.stringify(sent)) throw error;
            return connection.request({ ...call, id: undefined, progressToken, headers: { ...latest, ...headers } });
          }),
        );
      }),
    );
  }

  /** Returns the tools whose annotations are valid. The specification has a client hide the others. */
  private learn(tools: unknown[], startsList: boolean): unknown[] {
    if (startsList) this.byTool.clear();
    return tools.filter((tool) => {
      try {
        if (isObject(tool) && isObject(tool.inputSchema))
          this.byTool.set(tool.name, paramsOf(tool.name, tool.inputSchema));
        return true;
      } catch (error) {
        this.settings.skip(error as Error);
        return false;
      }
    });
  }
}

function paramsOf(tool: unknown, schema: Fields): HeaderParam[] {
  const prefix = `The tool ${quote(tool)} is left out`;
  const text = stringifyJson(schema);
  const annotations = text.split('"x-mcp-header":', MAX_ANNOTATIONS + 2).length - 1;
  if (annotations === 0) return [];
  if (annotations > MAX_ANNOTATIONS || text.length > MAX_ANNOTATED_SIZE) {
    throw new TypeError(`${prefix}: its schema has too many x-mcp-header annotations, or is too large for them.`);
  }
  const params = headerParamsOf(schema, prefix);
  for (const { name, path } of params) {
    const type = valueAt(schema, [...path.flatMap((key) => ['properties', key]), 'type']);
    if (String(type) === 'null') throw new TypeError(`${prefix}: x-mcp-header ${quote(name)} is on a null.`);
  }
  return params;
}
