import { type ContentBlock, type Context, type Tool, tool, type ToolAnnotations, ToolError } from 'mcp-rx';
import { defer, finalize } from 'rxjs';
import { warn } from '../definitions/warn.js';
import { messageOf } from '../protocol/errors.js';
import { type Fields, quote } from '../protocol/json.js';
import { failAfter } from '../common/timing.js';
import { bodyOf } from './body.js';
import { reservedNames } from './credentials.js';
import { checkBaseUrl, checkDocument, serverUrl, textOf } from './document.js';
import { type Operation, operationsOf, selected } from './operations.js';
import { checkOpenApiOptions, type OpenApiOptions, toHeaders } from './options.js';
import { parametersOf } from './parameters.js';
import { type Endpoint, requestOf } from './request.js';
import { resultOf } from './response.js';
import { SchemaConverter } from './schemas.js';
import { send } from './send.js';

const TIMEOUT_MS = 30_000;
const MAX_RESPONSE_BYTES = 10 * 2 ** 20;

/**
 * Makes a tool of each selected operation of a parsed OpenAPI 3.0 or 3.1 document. An operation that cannot be
 * converted is left out, with a warning on stderr.
 */
export function openApiTools(document: unknown, options: OpenApiOptions = {}): Tool[] {
  checkDocument(document);
  checkOpenApiOptions(options);
  const operations = operationsOf(document);
  const isReserved = reservedNames(document, options);
  const chosen = selected(operations, options.include);
  const ownServer = ({ fields, item }: Operation): string | undefined =>
    options.baseUrl ? undefined : (serverUrl(fields.servers) ?? serverUrl(item.servers));
  const rootServer = options.baseUrl ?? serverUrl(document.servers);
  const root = chosen.every(ownServer) && !rootServer ? undefined : checkBaseUrl(rootServer);

  return chosen.flatMap((operation) => {
    const { name, method, path } = operation;
    try {
      if (method === 'TRACE') throw new Error('TRACE would echo the credentials.');
      if (!path.startsWith('/')) throw new Error('its path does not begin with "/".');
      const schemas = new SchemaConverter(document);
      const baseUrl = checkBaseUrl(ownServer(operation) ?? root, root);
      const parameters = parametersOf(document, operation, schemas, isReserved);
      const body = bodyOf(document, operation, schemas);
      return toolOf({ operation, operations, baseUrl, parameters, body, isReserved }, schemas.$defs, options);
    } catch (error) {
      warn('openApiTools', `${name} (${method} ${quote(path)}) is left out: ${messageOf(error)}`);
      return [];
    }
  });
}

function toolOf(endpoint: Endpoint, $defs: Fields, options: OpenApiOptions): Tool {
  const { operation, parameters, body } = endpoint;
  const { name, method, path, fields, item } = operation;
  const { timeoutMs = TIMEOUT_MS } = options;
  const inputs = [...parameters, ...(body ? [{ ...body, argument: 'body' }] : [])];
  const required = inputs.filter((input) => input.required).map(({ argument }) => argument);
  const summary = textOf(fields.summary) ?? textOf(item.summary);
  const paragraphs = [
    fields.deprecated === true && 'Deprecated.',
    summary,
    textOf(fields.description ?? item.description),
  ];
  const timedOut = (): Error =>
    new ToolError(`The API did not respond within ${timeoutMs} ms. It may still have received the request.`, {
      reason: 'deadline',
    });

  return tool({
    name,
    title: summary,
    description: [...new Set(paragraphs)].filter(Boolean).join('\n\n') || `${method} ${path}`,
    annotations: annotationsOf(method),
    input: {
      type: 'object',
      properties: Object.fromEntries(inputs.map(({ argument, schema }) => [argument, schema])),
      ...(required.length > 0 && { required }),
      ...(Object.keys($defs).length > 0 && { $defs }),
    },
    run: (args, context) => {
      const request = new AbortController();
      return defer(() => callApi(endpoint, args, context, request.signal, options)).pipe(
        failAfter(timeoutMs, timedOut),
        finalize(() => request.abort()),
      );
    },
  });
}

async function callApi(
  endpoint: Endpoint,
  args: Fields,
  context: Context,
  signal: AbortSignal,
  options: OpenApiOptions,
): Promise<(string | ContentBlock)[]> {
  const { headers = {}, maxResponseBytes = MAX_RESPONSE_BYTES } = options;
  const request = requestOf(
    endpoint,
    args,
    toHeaders(typeof headers === 'function' ? await headers(context) : headers),
  );
  return resultOf(await send(request, signal, options), request, maxResponseBytes);
}

/** A POST or a PATCH may destroy data too, so no write is marked as harmless. */
function annotationsOf(method: string): ToolAnnotations {
  if (['GET', 'HEAD', 'OPTIONS'].includes(method)) return { readOnlyHint: true };
  return { readOnlyHint: false, destructiveHint: true, idempotentHint: method === 'PUT' || method === 'DELETE' };
}
