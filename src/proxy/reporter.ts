import type { ExtensionHost } from 'mcp-rx';
import type { Broadcast } from '../protocol/broadcast.js';
import { messageOf } from '../protocol/errors.js';
import { quote } from '../protocol/json.js';
import type { ProxyEvent, UpstreamEvent } from './events.js';

/** Where one upstream sends its events, errors for `onError`, and notifications for clients. */
export interface Reporter extends Pick<ExtensionHost, 'report' | 'notify'> {
  emit(this: void, event: UpstreamEvent): void;
}

/** A collision always goes to `onError`. An omission, and the start of an outage, do if `events` has no subscriber. */
export function reporterFor(upstream: string, events: Broadcast<ProxyEvent>, host: Omit<Reporter, 'emit'>): Reporter {
  let isDown = false;
  const report = (text: string, options?: ErrorOptions): void =>
    host.report(new Error(`proxy: the upstream ${quote(upstream)} ${text}`, options));
  const reportUnobserved = (text: string, cause: Error): void => {
    if (!events.observed) report(`${text}: ${messageOf(cause)}`, { cause });
  };
  return {
    ...host,
    emit(event) {
      if (event.type === 'collision') report(describeCollision(upstream, event));
      if (event.type === 'left-out') reportUnobserved('has something that is left out', event.error);
      if (event.type === 'down' && !isDown) reportUnobserved('is down', event.error);
      if (event.type === 'up' || event.type === 'down') isDown = event.type === 'down';
      events.next({ ...event, upstream });
    },
  };
}

function describeCollision(upstream: string, { kind, key, keptBy }: UpstreamEvent & { type: 'collision' }): string {
  const has = `has the ${kind} ${quote(key)}`;
  if (keptBy === upstream) return `${has} twice, so the second is left out.`;
  const fix = kind === 'resource' ? 'another URI in map' : 'another prefix, or rename it in map';
  return `${has}, which ${quote(keptBy)} has already, so it is left out. Give one of them ${fix}.`;
}
