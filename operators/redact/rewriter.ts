import { toBase64 } from '../../src/protocol/base64.js';
import { type Fields, isObject } from '../../src/protocol/json.js';

/** Copies one part of a message. It keeps the protocol's own fields, and rewrites all the others. */
export type Shape = (value: unknown, rewriter: Rewriter, parent?: Fields) => unknown;

/** A string as JSON writes it. The closing quote is optional, so that the search never goes back over the text. */
const QUOTED = /"[^"\\]*(?:\\.[^"\\]*)*"?/gs;

/** How far JSON inside a string of JSON is followed. */
const MAX_QUOTING = 4;

const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)\b/i;

/** A blob that is declared as text, and that cannot be searched. */
export class EncodingError extends Error {}

/** Copies one message, which must be plain JSON, with its texts rewritten. */
export class Rewriter {
  /** Whether any text came out different. */
  changed = false;

  constructor(private readonly rewrite: (text: string) => string) {}

  text(text: string, quoting = 0): string {
    // Inside JSON a secret may be written with escapes, or follow one, and then no pattern for it would match.
    const hasEscapes = quoting < MAX_QUOTING && text.includes('\\');
    const rewritten = this.rewrite(hasEscapes ? text.replace(QUOTED, (found) => this.quoted(found, quoting)) : text);
    this.changed ||= rewritten !== text;
    return rewritten;
  }

  /** Rewrites base64 data that is UTF-8. Binary data is returned as it is. */
  base64(encoded: string, mimeType: unknown): string {
    const text = decodeUtf8(encoded);
    // UTF-16 can be valid UTF-8, with a NUL beside each character.
    if (TEXT_TYPE.test(String(mimeType)) && (text === undefined || text.includes('\0'))) {
      throw new EncodingError('A blob with a text MIME type is not UTF-8. Decode it, and send it as a string.');
    }
    if (text === undefined) return encoded;
    const rewritten = this.text(text);
    return rewritten === text ? encoded : toBase64(new TextEncoder().encode(rewritten));
  }

  /** Rewrites every string, key and number. A number that changes becomes a string. */
  data(value: unknown): unknown {
    if (typeof value === 'string') return this.text(value);
    if (typeof value === 'number' || typeof value === 'bigint') {
      const rewritten = this.text(String(value));
      return rewritten === String(value) ? value : rewritten;
    }
    if (Array.isArray(value)) return value.map((entry) => this.data(entry));
    return isObject(value) ? this.fields(value, () => undefined) : value;
  }

  /** Data may repeat a content block, as in the filesystem server's `structuredContent`. Its base64 is searched too. */
  private field(name: string, value: unknown): unknown {
    const copied = this.data(value);
    const isBlob = (name === 'blob' || name === 'data') && typeof copied === 'string' && isBase64(copied);
    return isBlob ? this.base64(copied, undefined) : copied;
  }

  /** A field that has a shape keeps its name. Any other is data, name and all. */
  fields(value: Fields, shapeOf: (name: string) => Shape | undefined): Fields {
    const copy: Fields = {};
    let clashes = 1;
    for (const [name, field] of Object.entries(value)) {
      const shape = shapeOf(name);
      const wanted = shape ? name : this.text(name);
      let key = wanted;
      // Two keys may be masked alike, and neither value may be lost.
      while (key !== name && (Object.hasOwn(copy, key) || Object.hasOwn(value, key))) key = `${wanted} (${++clashes})`;
      const copied = shape ? shape(field, this, value) : this.field(name, field);
      // Defined and not assigned, as the key may be `__proto__`.
      Object.defineProperty(copy, key, { value: copied, enumerable: true, writable: true, configurable: true });
    }
    return copy;
  }

  private quoted(literal: string, quoting: number): string {
    if (!literal.includes('\\')) return literal;
    let text: string;
    try {
      text = JSON.parse(literal) as string;
    } catch {
      return literal;
    }
    const rewritten = this.text(text, quoting + 1);
    return rewritten === text ? literal : JSON.stringify(rewritten);
  }
}

/** An object, or a list of them, whose fields have the shapes that `shapeOf` gives. Anything else in its place is data. */
/* @__NO_SIDE_EFFECTS__ */
export function objectOf(shapeOf: (name: string, holder: Fields) => Shape | undefined): Shape {
  const shape: Shape = (value, rewriter) => {
    if (Array.isArray(value)) return value.map((entry) => shape(entry, rewriter));
    return isObject(value) ? rewriter.fields(value, (name) => shapeOf(name, value)) : rewriter.data(value);
  };
  return shape;
}

function isBase64(text: string): boolean {
  return text.length > 0 && text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text);
}

function decodeUtf8(base64: string): string | undefined {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
