import { Subscription } from 'rxjs';
import type { Eventually } from '../../protocol/eventually.js';
import { alarm } from '../../protocol/time.js';
import { Reservation } from '../../session/budget.js';
import type { DropReason } from '../../session/events.js';
import type { SessionManager } from '../../session/manager.js';
import type { HttpResponse } from '../adapter.js';
import type { EventBody, Reply } from './reply.js';

/** Longer text is written in parts of this size, so that a slow reader can be told from a stalled one. */
export const PART_BYTES = 256 * 1024;

const encoder = new TextEncoder();

/** Writes a reply, and respects back-pressure. `closeAfter` turns off keep-alive. */
export function deliver(
  reply: Reply,
  response: HttpResponse,
  manager: SessionManager,
  closeAfter: boolean,
): Eventually<void> {
  const { status, headers, body = '' } = reply;
  if (typeof body !== 'string') {
    const delivery = new Delivery(response, manager, !!body.stream.name);
    response.open(status, headers, closeAfter);
    return delivery.stream(body);
  }
  if (body.length <= PART_BYTES) {
    response.send(status, headers, body || undefined, closeAfter);
    return response.full ? new Delivery(response, manager).finish('', body.length) : undefined;
  }
  const bytes = encoder.encode(body);
  response.open(status, { ...headers, 'content-length': String(bytes.length) }, closeAfter);
  return new Delivery(response, manager).finish(bytes);
}

/** A reply that has to wait for its events or for its reader. */
class Delivery {
  private readonly lifetime = new Subscription(() => this.wake());
  private endWait?: () => void;
  private cancelTimer?: () => void;
  private watching = false;

  constructor(
    private readonly response: HttpResponse,
    private readonly manager: SessionManager,
    private readonly resumable = false,
  ) {}

  /** Writes a stream's events in batches, each when the client has taken the last. */
  async stream({ stream, reader, encode, keepAliveMs, until$ }: EventBody): Promise<void> {
    const { lifetime, response } = this;
    const disconnect = (): unknown => reader.finalEvents ?? stream.disconnect(0);
    const unread = (): number => (reader.finalEvents ? 0 : stream.unread.bytes);
    reader.onChange = () => this.wake();
    lifetime.add(until$?.subscribe(disconnect));
    lifetime.add(() => {
      disconnect();
      this.cancelTimer?.();
      reader.onChange = undefined;
    });

    for (;;) {
      let text = encode(reader.finalEvents?.splice(0) ?? stream.take(), !!reader.finalEvents);
      const { length } = text;
      if (reader.finalEvents || (stream.ended && unread() === 0)) return this.finish(text, length, disconnect);
      if (length > PART_BYTES) await this.writeParts(text, unread);
      else response.write(text);
      text = ''; // eslint-disable-line no-useless-assignment -- An idle stream must not keep its last batch in memory.

      // Under back-pressure, keep-alives would only pile up.
      const keepAliveAt = Date.now() + keepAliveMs;
      while (!reader.finalEvents && unread() === 0 && (response.full || Date.now() < keepAliveAt)) {
        await this.waitForWake(Date.now() < keepAliveAt ? keepAliveAt - Date.now() : keepAliveMs);
      }
      if (!reader.finalEvents) await this.waitForDrain(() => length + unread(), reader);
    }
  }

  /** Writes the last text. A graceful shutdown waits for it, because closing a server drops what has not been flushed. */
  async finish(text: string | Uint8Array, bytes = text.length, disconnect?: () => void): Promise<void> {
    const { lifetime, response } = this;
    if (lifetime.closed) return;
    lifetime.add(this.manager.pending('reply'));
    disconnect?.(); // After `pending`: this releases the calls, and a shutdown must not see an idle moment.
    if (text.length > PART_BYTES) await this.writeParts(text, () => 0);
    else if (text.length > 0) response.write(text);
    if (!lifetime.closed) response.end();
    if (response.full) await this.waitForDrain(() => bytes);
    lifetime.unsubscribe();
  }

  private async writeParts(text: string | Uint8Array, queued: () => number): Promise<void> {
    const bytes = typeof text === 'string' ? encoder.encode(text) : text;
    for (let at = 0; at < bytes.length && !this.lifetime.closed; at += PART_BYTES) {
      this.response.write(bytes.subarray(at, at + PART_BYTES));
      if (this.response.full) await this.waitForDrain(() => bytes.length + queued());
    }
  }

  /** Waits until the client can take more. Meanwhile `held` counts against the budget, and a stalled client is dropped. */
  private async waitForDrain(held: () => number, reader?: EventBody['reader']): Promise<void> {
    const { lifetime, response, manager } = this;
    if (!response.full) return new Promise((resolve) => response.whenReady(resolve));
    const reservation = new Reservation(manager.budget);
    const abort = (reason: DropReason): void => {
      lifetime.unsubscribe();
      response.abort();
      // A resumable stream keeps its events, and reports them itself if it drops them.
      if (!this.resumable) manager.events.next({ type: 'dropped', reason, count: 1 });
    };
    const waiting = new Subscription(alarm(manager.settings.limits.resumeMs, () => abort('resumeMs')));
    manager.slowReaders.set(reservation, { since: Date.now(), abort: () => abort('heldBytes') });
    waiting.add(() => {
      manager.slowReaders.delete(reservation);
      reservation.release();
      this.wake();
    });
    lifetime.add(waiting);
    response.whenReady(() => waiting.unsubscribe());
    while (!waiting.closed && !reader?.finalEvents) {
      reservation.resize(held());
      manager.slowReaders.makeRoomFor(reservation, manager.budget);
      await this.waitForWake();
    }
    waiting.unsubscribe();
  }

  /** Waits for `wake`, for `ms` at most. Successive waits share one timer, which costs less. */
  private waitForWake(ms = Infinity): Promise<void> {
    const onTimer = (): void => {
      this.cancelTimer = undefined;
      this.wake();
    };
    if (ms < Infinity) this.cancelTimer ??= alarm(ms, onTimer);
    const changed = new Promise<void>((resolve) => (this.endWait = resolve));
    // A reply that never waits needs no listener.
    if (!this.watching) this.lifetime.add(this.response.onAbort(() => this.lifetime.unsubscribe()));
    this.watching = true;
    return changed;
  }

  /** Ends the current `waitForWake()`, if there is one. */
  private wake(): void {
    this.endWait?.();
    this.endWait = undefined;
  }
}
