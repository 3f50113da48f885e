import type { Fields } from '../protocol/json.js';
import type { SkippedLine } from './lines.js';

const SCALAR_MEMBER = String.raw`\s*"\w+"\s*:\s*(?:"(?:[^"\\]|\\.)*"|[\w.+-]+)\s*`;
const LEADING = new RegExp(String.raw`^\s*\{(?:${SCALAR_MEMBER},)*\s*"\w+"`);
const TRAILING = new RegExp(String.raw`(?:,${SCALAR_MEMBER})*\}\s*$`);

/**
 * The top-level members of a message that could not be read whole, with `null` for its `params` or `result`. Clients
 * write the `id` before or after that member. An `id` inside it never matches, as a brace or a bracket lies between.
 */
export function envelopeOf({ head, tail }: SkippedLine): Fields {
  try {
    return JSON.parse(`${LEADING.exec(head)?.[0] ?? ''}:null${TRAILING.exec(tail)?.[0] ?? '}'}`) as Fields;
  } catch {
    return {};
  }
}
