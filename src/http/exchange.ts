import type { Sender } from '../session/call-group.js';
import type { SessionManager } from '../session/manager.js';
import type { HttpRequest } from './adapter.js';
import type { Settings } from './options.js';

/** One HTTP request, and what has been found out about its sender so far. */
export interface Exchange extends Sender {
  readonly manager: SessionManager<Settings>;
  readonly http: HttpRequest;
  auth: Sender['auth'];
  locals: Sender['locals'];
  session: Sender['session'];
}
