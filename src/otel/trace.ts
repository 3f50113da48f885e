import {
  type Attributes,
  type Context,
  context,
  propagation,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace as api,
  type Tracer,
  type TracerProvider,
} from '@opentelemetry/api';
import { callState, labelsOf, type McpCall, type McpOperator } from 'mcp-rx';
import { type Observation, observe } from 'mcp-rx/operators';
import { Observable } from 'rxjs';
import { stringifyJson } from '../protocol/json.js';
import { checkOptions, FLAG } from '../protocol/checks.js';
import { metaOf } from '../protocol/messages.js';
import { callAttributes, endAttributes, rpcErrorOf } from './attributes.js';
import { parentOf } from './parent.js';
import { TRACER_PROVIDER, tracerOf } from './tracer.js';

/** The options of {@link trace}. */
interface TraceOptions {
  /** Default: the global one. */
  readonly tracerProvider?: TracerProvider;
  /** Adds a tool's arguments to its span, as JSON. They may hold secrets. */
  readonly arguments?: boolean;
  /** Adds the result of a tool that succeeds to its span, as JSON. It may hold secrets. */
  readonly results?: boolean;
}

/** For the attributes whose length a client chooses. */
const MAX_TEXT = 1024;
const MAX_JSON = 16_384;

/** Runs each call in a server span, which is the parent of the spans that its tool makes. */
export function trace(options: TraceOptions = {}): McpOperator {
  checkOptions('trace', options, { tracerProvider: TRACER_PROVIDER, arguments: FLAG, results: FLAG });
  return (source, call) =>
    new Observable((subscriber) => {
      const { parent, links } = parentOf(call);
      const attributes = { ...callAttributes(call), ...identityOf(call) };
      const tracer = tracerOf(options.tracerProvider);
      const span = tracer.startSpan(nameOf(attributes), { kind: SpanKind.SERVER, links, attributes }, parent);
      // Recorded first, as the tool may mutate them.
      if (options.arguments) addJson(span, call, 'gen_ai.tool.call.arguments', call.params.arguments);
      callState(call).outbound = traceOutbound(api.setSpan(parent, span), tracer);
      const observed$ = observe((observation) => end(span, observation, options))(source, call);
      context.with(api.setSpan(parent, span), () => observed$.subscribe(subscriber));
    });
}

/** Runs a request to another server in a client span, and puts that span's context in the request's `_meta`. */
function traceOutbound(parent: Context, tracer: Tracer): McpOperator {
  return (source, call) =>
    new Observable((subscriber) => {
      const attributes = callAttributes(call, { ...labelsOf(call), name: call.name });
      const span = tracer.startSpan(nameOf(attributes), { kind: SpanKind.CLIENT, attributes }, parent);
      const active = api.setSpan(parent, span);
      const _meta = { ...metaOf(call.params) };
      propagation.inject(active, _meta);
      call.params = { ...call.params, _meta };
      const observed$ = observe((observation) => end(span, observation, {}, attributes))(source, call);
      context.with(active, () => observed$.subscribe(subscriber));
    });
}

function nameOf(attributes: Attributes): string {
  const target = attributes['gen_ai.tool.name'] ?? attributes['gen_ai.prompt.name'] ?? [];
  return [attributes['mcp.method.name'], target].flat().join(' ');
}

function identityOf({ id, method, name, sessionId }: McpCall): Attributes {
  return {
    'jsonrpc.request.id': `${id}`.slice(0, MAX_TEXT),
    'mcp.session.id': sessionId,
    'mcp.resource.uri': method.startsWith('resources/') ? name?.slice(0, MAX_TEXT) : undefined,
  };
}

function end(span: Span, observation: Observation, options: TraceOptions, known?: Attributes): void {
  const { call, outcome, reason, error, response } = observation;
  // Computed again, as the definition may have been found only after the span began.
  const attributes = { ...known, ...endAttributes(observation) };
  span.updateName(nameOf(attributes)).setAttributes(attributes);
  if (attributes['error.type']) {
    span.setStatus({ code: SpanStatusCode.ERROR, message: rpcErrorOf(observation)?.message });
  }
  if (reason === 'crash' && error instanceof Error) span.recordException(error);
  if (options.results && outcome === 'ok') addJson(span, call, 'gen_ai.tool.call.result', response?.result);
  span.end();
}

function addJson(span: Span, call: McpCall, name: string, value: unknown): void {
  if (call.method !== 'tools/call' || value === undefined || !span.isRecording()) return;
  try {
    const json = stringifyJson(value);
    span.setAttribute(name, json.length > MAX_JSON ? `${json.slice(0, MAX_JSON)}…` : json);
  } catch {
    // A value that has no JSON must not fail the call, or keep its span open.
  }
}
