import type { Announcement } from '../definitions/call.js';
import { type LoggingLevel, severity } from '../protocol/logging.js';
import { isLog, RESOURCE_UPDATED, type ServerNotification } from '../protocol/messages.js';
import { normalizeUri } from '../protocol/uri.js';

/** A session, or a `subscriptions/listen` request. */
export interface Listener {
  readonly record: { readonly id?: string; readonly subject?: string };
  readonly logLevel?: LoggingLevel;
  /** The methods that it asked for. A session takes any. */
  readonly methods?: ReadonlySet<string>;
  /** The resources that it is subscribed to, by the URI that the client sent. */
  readonly subscriptions?: ReadonlyMap<string, { readonly aliases: readonly string[] }>;
}

/** The normalized URIs under which `notify()` reaches a subscription to `uri`. */
export function aliasesOf(uri: string, canonical = uri): string[] {
  return [...new Set([normalizeUri(uri), normalizeUri(canonical)])];
}

/** What a listener gets of an announcement. A resource's update comes once for each URI that it subscribed with. */
export function messagesFor(listener: Listener, announcement: Announcement): ServerNotification[] {
  const { message, to } = announcement;
  if (to?.subject !== undefined && to.subject !== listener.record.subject) return [];
  if (to?.sessionId !== undefined && to.sessionId !== listener.record.id) return [];
  if (message.method !== RESOURCE_UPDATED) return takes(listener, message) ? [message] : [];
  const given = message.params?.uri;
  if (typeof given !== 'string' || !listener.subscriptions?.size) return [];
  const normalized = normalizeUri(given);
  const messages: ServerNotification[] = [];
  for (const [uri, { aliases }] of listener.subscriptions) {
    if (aliases.includes(normalized))
      messages.push(uri === given ? message : { ...message, params: { ...message.params, uri } });
  }
  return messages;
}

function takes({ methods, logLevel }: Listener, message: ServerNotification): boolean {
  if (methods) return methods.has(message.method);
  return !isLog(message) || severity(message.params?.level) >= severity(logLevel);
}
