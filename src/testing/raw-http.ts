import { connect, endWith, filter, ignoreElements, map, merge, mergeMap, type Observable, of, takeUntil } from 'rxjs';
import { readEvents } from '../common/reading.js';
import { type Answer, isQuestion, type ServerMessage, type ServerQuestion } from '../protocol/messages.js';
import { answerer, type Answers, asResponse } from './answers.js';

type HeaderValues = Record<string, string>;

/** The requests that `mcpClient` has no method for, sent in its session. */
export class RawHttp {
  constructor(
    private readonly target: string | URL | ((request: Request) => Promise<Response>),
    private readonly headers: HeaderValues | undefined,
    private readonly session: () => Promise<{ protocolVersion: string; sessionId?: string }>,
  ) {}

  /** A body that is a string is sent as it is, and any other as JSON. */
  async send(method: 'GET' | 'POST', body?: unknown, given?: HeaderValues): Promise<Response> {
    const { sessionId, protocolVersion } = await this.session();
    const headers = new Headers({ accept: `${method === 'GET' ? '' : 'application/json, '}text/event-stream` });
    if (body !== undefined) headers.set('content-type', 'application/json');
    if (sessionId) headers.set('mcp-session-id', sessionId);
    headers.set('mcp-protocol-version', protocolVersion);
    for (const [name, value] of Object.entries({ ...this.headers, ...given })) headers.set(name, value);
    const { target } = this;
    const init = { method, headers, body: typeof body === 'string' ? body : JSON.stringify(body) };
    return typeof target === 'function' ? target(new Request('http://localhost/mcp', init)) : fetch(target, init);
  }

  async answer({ id }: ServerQuestion, answer: Answer): Promise<void> {
    const reply = await this.send('POST', { jsonrpc: '2.0', id, ...answer });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`HTTP ${reply.status} for the answer to ${id}: ${text}`);
  }

  /** Opens the session's GET stream. It emits every message, whichever call it belongs to, and answers the questions. */
  async listen(answers: Answers | undefined): Promise<Observable<ServerMessage>> {
    const reply = await this.send('GET');
    if (!reply.ok) throw new Error(`HTTP ${reply.status} for the session's stream: ${await reply.text()}`);
    const answerTo = answerer(answers);
    const respond = (question: ServerQuestion): Observable<void> =>
      asResponse(question.method === 'ping' ? of({}) : answerTo(question)).pipe(
        mergeMap((answer) => this.answer(question, answer)),
      );
    return readEvents(reply).pipe(
      filter(({ data }) => data !== ''),
      map(({ data }) => JSON.parse(data) as ServerMessage),
      connect((messages$) => {
        const ended$ = messages$.pipe(ignoreElements(), endWith(true));
        const answering$ = messages$.pipe(filter(isQuestion), mergeMap(respond), ignoreElements(), takeUntil(ended$));
        return merge(messages$, answering$);
      }),
    );
  }
}
