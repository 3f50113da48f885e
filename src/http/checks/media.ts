import { quote } from '../../protocol/json.js';
import type { HttpRequest } from '../adapter.js';
import { Refusal } from '../../session/checks/refusal.js';
import type { Format } from '../replies/reply.js';

const BOTH = { json: true, sse: true };

/** The format that the handler prefers, unless the client accepts only the other. */
export function formatFor(request: HttpRequest, prefersJson: boolean): Format {
  const { json, sse } = acceptedBy(request);
  if (!json && !sse) throw notAcceptable(request, 'application/json or text/event-stream');
  return json && (prefersJson || !sse) ? 'json' : 'sse';
}

export function checkAcceptsSse(request: HttpRequest): void {
  if (!acceptedBy(request).sse) throw notAcceptable(request, 'text/event-stream');
}

function acceptedBy(request: HttpRequest): typeof BOTH {
  const accept = request.header('accept');
  // The second is what nearly every client sends.
  if (!accept || accept === 'application/json, text/event-stream') return BOTH;
  const ranges = new Map<string, boolean>();
  for (const range of accept.toLowerCase().split(',')) {
    ranges.set(range.split(';')[0]!.trim(), !/;\s*q\s*=\s*0(\.0*)?\s*(;|$)/.test(range));
  }
  // The most specific range decides, and one with q=0 says no.
  const takes = (type: string, subtype: string): boolean =>
    ranges.get(`${type}/${subtype}`) ?? ranges.get(`${type}/*`) ?? ranges.get('*/*') ?? false;
  return { json: takes('application', 'json'), sse: takes('text', 'event-stream') };
}

function notAcceptable(request: HttpRequest, types: string): Refusal {
  const message = `Accept is ${quote(request.header('accept'))}, but the reply is ${types}. Add that to Accept.`;
  return new Refusal(406, 'accept', message);
}

/** Any other type could come from a form on another site, which a browser sends without a preflight. */
export function checkContentType(request: HttpRequest): void {
  const type = request.header('content-type');
  if (type === 'application/json' || /^\s*application\/json\s*([;,]|$)/i.test(type ?? '')) return;
  throw new Refusal(415, 'content-type', `Content-Type is ${type ? quote(type) : 'missing'}. Send application/json.`);
}
