import type { Definition } from '../definitions/any-definition.js';
import type { McpCall } from '../definitions/call.js';
import type { Defined } from '../definitions/definition.js';
import { ignoreRejection } from '../protocol/eventually.js';
import { quote } from '../protocol/json.js';

/** What `visible` is asked about: a tool, a prompt, a resource, or an extension's event type. */
export type Hideable = Definition | Defined<'event'>;

export type Visible = (definition: Hideable, call: McpCall) => boolean;

/** A promise is truthy, so an async function would show everything. It fails the call instead. */
export function checkedVisible(visible: Visible): Visible {
  return (definition, call) => {
    const verdict: unknown = visible(definition, call);
    if (typeof verdict !== 'object' || verdict === null) return Boolean(verdict);
    ignoreRejection(verdict);
    throw new TypeError(
      `visible must return a boolean at once, but returned ${quote(verdict)}. Put lookups in an operator.`,
    );
  };
}
