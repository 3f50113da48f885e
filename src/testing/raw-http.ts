import { EMPTY, endWith, filter, ignoreElements, merge, mergeMap, type Observable, of, share, takeUntil } from 'rxjs';
import { isQuestion, type ServerMessage } from '../protocol/messages.js';
import { readEvents } from '../common/reading.js';
import { answerer, type Answers } from './answers.js';

type HeaderValues = Record<string, string>;

const PONG = answerer(() => ({}));

/** The requests that a test makes by hand in its client's session, to see the wire as it is. */
export class RawHttp {
  constructor(
    private readonly target: string | URL | ((request: Request) => Promise<Response>),
    private readonly headers: HeaderValues,
    private readonly connect: () => Promise<{ protocolVersion: string; sessions: boolean; sessionId?: string }>,
  ) {}

  post(body: unknown, headers?: HeaderValues): Promise<Response> {
    return this.send('POST', headers, typeof body === 'string' ? body : JSON.stringify(body));
  }

  /** Sends a request that the server will refuse, and resolves to the refusal. */
  async refused(method: string, params: object): Promise<ServerMessage> {
    return (await this.post({ jsonrpc: '2.0', id: 1, method, params })).json() as Promise<ServerMessage>;
  }

  /** Sends a notification or an answer. Rejects if it is refused. */
  async tell(message: object): Promise<void> {
    const { method } = message as { method?: string };
    const { sessions } = await this.connect();
    const reply = await this.post(message, sessions || !method ? undefined : { 'mcp-method': method });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`HTTP ${reply.status} for ${JSON.stringify(message)}: ${text}`);
  }

  /** All that the session's own stream carries, whichever call it belongs to. Its questions get the script's answers. */
  async listen(script: Answers | undefined): Promise<Observable<ServerMessage>> {
    const reply = await this.send('GET');
    if (!reply.ok) throw new Error(`HTTP ${reply.status} for the session's stream: ${await reply.text()}`);
    const answer = answerer(script);
    const messages$ = readEvents(reply).pipe(
      mergeMap(({ data }) => (data ? of(JSON.parse(data) as ServerMessage) : EMPTY)),
      share(),
    );
    const answering$ = messages$.pipe(
      filter(isQuestion),
      mergeMap((question) =>
        (question.method === 'ping' ? PONG : answer)(question).pipe(
          mergeMap((given) => this.tell({ jsonrpc: '2.0', id: question.id, ...given })),
        ),
      ),
      ignoreElements(),
      takeUntil(messages$.pipe(ignoreElements(), endWith(true))),
    );
    return merge(messages$, answering$);
  }

  private async send(method: string, given: HeaderValues = {}, body?: string): Promise<Response> {
    const { sessionId, protocolVersion } = await this.connect();
    const headers = new Headers({ accept: `${method === 'GET' ? '' : 'application/json, '}text/event-stream` });
    if (body !== undefined) headers.set('content-type', 'application/json');
    if (sessionId) headers.set('mcp-session-id', sessionId);
    headers.set('mcp-protocol-version', protocolVersion);
    for (const [name, value] of [this.headers, given].flatMap((more) => Object.entries(more))) headers.set(name, value);
    const { target } = this;
    const init = { method, headers, body };
    return typeof target === 'function' ? target(new Request('http://localhost/mcp', init)) : fetch(target, init);
  }
}
