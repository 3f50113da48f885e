import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import type { Eventually } from '../../protocol/eventually.js';
import { trimOldest } from '../../protocol/trim.js';
import type { Replay } from './replay.js';
import { sameBinding } from './request-state.js';

/** The `requestState` of a call that must not run again is this prefix and a ticket. It holds nothing else. */
export const PARKED = 'parked.v1.';

/** How many tickets of other processes are remembered. */
const MAX_REDEEMED = 10_000;

interface Parked {
  readonly replay: Replay;
  cancel(): void;
}

/** The calls that wait in this process for a 2026-07-28 client's follow-up request, by ticket. */
export class ParkedCalls<Call extends Parked> extends Map<string, Call> {
  /** Identifies this server's tickets. It is lazy, because workerd allows no random values while a module loads. */
  private prefix?: string;
  /** The tickets of other processes whose calls have run again here, oldest first. */
  private readonly redeemed = new Set<string>();

  newTicket(): string {
    return (this.prefix ??= `${crypto.randomUUID().slice(0, 8)}.`) + crypto.randomUUID();
  }

  /** The ticket of the parked call that a request continues, or `undefined` if the call is to run from its start. */
  ticketIn(requestState: unknown, replay: Replay): Eventually<string | undefined> {
    if (requestState == null) return undefined;
    if (typeof requestState === 'string' && requestState.startsWith(PARKED)) return requestState.slice(PARKED.length);
    return replay.open(requestState).then(({ ticket }) => (ticket && !this.redeem(ticket) ? ticket : undefined));
  }

  /** Accepts another process's ticket once, so that its call can run again here. It refuses this server's own. */
  private redeem(ticket: string): boolean {
    const { prefix, redeemed } = this;
    if ((prefix && ticket.startsWith(prefix)) || redeemed.has(ticket)) return false;
    trimOldest(redeemed.add(ticket), MAX_REDEEMED);
    return true;
  }

  /** Another caller's ticket gets the same error as an unknown one, and leaves the call parked. */
  find(ticket: string, { binding }: Replay): Call {
    const call = this.get(ticket);
    if (call && sameBinding(call.replay.binding, binding)) return call;
    throw new McpError(
      INVALID_PARAMS,
      'No call is waiting for this requestState. It was answered already, has timed out, was ended by a limit or a ' +
        'shutdown, is for another caller or request, or is in another server process. It may have run in part, and ' +
        'was not run again. A server with several instances needs sticky routing, or rerun: true on a tool that is ' +
        'safe to repeat.',
    );
  }

  cancelAll(): void {
    for (const call of [...this.values()]) call.cancel();
  }
}
