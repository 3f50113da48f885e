import type { McpCall } from '../../definitions/call.js';
import { INVALID_PARAMS, McpError } from '../../protocol/errors.js';
import { all, andThen, type Eventually } from '../../protocol/eventually.js';
import { type Fields, withoutUndefined } from '../../protocol/json.js';
import { invalidLevelMessage, isLoggingLevel } from '../../protocol/logging.js';
import { revisionOf, VERSIONS } from '../../protocol/revisions.js';
import type { ExtensionDescription } from '../extension.js';
import type { Method, Served } from './method.js';

export const initialize: Method = {
  run: (call, _index, served) =>
    describe(call, served, () => ({ protocolVersion: call.protocolVersion, serverInfo: served.info })),
};

export const discover: Method = {
  run: (call, _index, served) =>
    describe(call, served, (needsSession) => {
      const versions = call.execution.peer.versions ?? VERSIONS;
      const withSessions = needsSession ? versions.filter((version) => revisionOf(version).sessions) : [];
      return { supportedVersions: withSessions.length > 0 ? withSessions : versions };
    }),
};

export const setLevel: Method = {
  run({ params, execution: { peer } }) {
    if (!isLoggingLevel(params.level)) throw new McpError(INVALID_PARAMS, invalidLevelMessage(params.level));
    return andThen(peer.session?.setLogLevel(params.level), () => ({}));
  },
};

/** The fields of `head`, then the capabilities and the instructions, with what the extensions add for this caller. */
function describe(call: McpCall, served: Served, head: (needsSession: boolean) => Fields): Eventually<Fields> {
  const { capabilities, options } = served;
  const described = all(options.extensions ?? [], (extension) => extension.describe?.(call) ?? {});
  return andThen(described, (parts: ExtensionDescription[]) => {
    const added = parts.flatMap((part) => Object.entries(part.extensions ?? {}));
    const extensions = { ...Object.fromEntries(added), ...capabilities.extensions };
    return withoutUndefined({
      ...head(parts.some((part) => part.needsSession)),
      capabilities: added.length > 0 ? { ...capabilities, extensions } : capabilities,
      instructions: [options, ...parts].flatMap((part) => part.instructions ?? []).join('\n\n') || undefined,
    });
  });
}
