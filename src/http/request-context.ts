import type { Sender } from '../session/call-group.js';
import type { Incoming } from '../session/checks/messages.js';
import type { SessionManager } from '../session/manager.js';
import type { HeaderFields, HttpRequest } from './adapter.js';
import type { Settings } from './options.js';

/** One HTTP request, and what the checks have found out about it so far. */
export interface RequestContext extends Sender {
  readonly manager: SessionManager<Settings>;
  readonly http: HttpRequest;
  cors?: HeaderFields;
  incoming?: Incoming;
  /** Tells a graceful shutdown that the reply has been handed to the adapter. */
  sent?: () => void;
}
