const NEWLINE = 0x0a;
/** How much of each end of a skipped line is kept. */
const END_LENGTH = 1024;

const lenient = /* @__PURE__ */ new TextDecoder();

/** The two ends of a line that was too long, or was not UTF-8. In the second case it has the decoder's `error`. */
export interface SkippedLine {
  readonly head: string;
  readonly tail: string;
  readonly error?: unknown;
}

export function endsOf(line: string): SkippedLine {
  return { head: line.slice(0, END_LENGTH), tail: line.slice(-END_LENGTH) };
}

/** Bounds the part of a line that is held while the line is skipped. */
function withoutMiddle(line: string): string {
  return line.length > 2 * END_LENGTH ? line.slice(0, END_LENGTH) + line.slice(-END_LENGTH) : line;
}

/**
 * Cuts bytes into lines of text, without their BOM and surrounding space, and leaves out blank ones. Of a line past
 * `maxBytes`, only the ends are kept, for `onSkipped`. With `fatal`, a line that is not UTF-8 is skipped too. Otherwise
 * its bad bytes become U+FFFD. `end` passes on a last line that has no newline.
 */
export function lineReader(
  maxBytes: number,
  onLine: (line: string) => void,
  onSkipped: (line: SkippedLine) => void,
  { fatal = false } = {},
): { push(chunk: Uint8Array): void; end(): void } {
  const newDecoder = (): TextDecoder => new TextDecoder('utf-8', { fatal });
  // A decoder that has once streamed is several times slower on Node, so whole lines have their own.
  const wholeLines = newDecoder();
  let parts = newDecoder();
  let line: { text: string; bytes: number; error?: unknown } = { text: '', bytes: 0 };

  const add = (part: Uint8Array, stream: boolean): void => {
    const decoder = line.bytes === 0 && !stream ? wholeLines : parts;
    try {
      line.text += line.error ? lenient.decode(part) : decoder.decode(part, { stream });
    } catch (error) {
      line.error = error;
      line.text += lenient.decode(part);
      parts = newDecoder();
    }
    line.bytes += part.length;
    if (line.bytes > maxBytes) line.text = withoutMiddle(line.text);
  };
  const finish = (part: Uint8Array): void => {
    add(part, false);
    const { text, bytes, error } = line;
    line = { text: '', bytes: 0 };
    if (bytes > maxBytes) onSkipped(endsOf(text));
    else if (error) onSkipped({ ...endsOf(text), error });
    else if (text.trim()) onLine(text.trim());
  };

  return {
    push(chunk) {
      let start = 0;
      for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) finish(chunk.subarray(start, end));
      if (start < chunk.length) add(chunk.subarray(start), true);
    },
    end: () => finish(new Uint8Array()),
  };
}
