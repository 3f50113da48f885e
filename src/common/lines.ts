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

interface LineReader {
  push(chunk: Uint8Array): void;
  /** Passes on a last line that has no newline. */
  end(): void;
}

/**
 * Cuts bytes into lines of text, without their BOM and surrounding space, and leaves out blank ones. A line past
 * `maxBytes` is not kept: `onTooLong` is called once, as soon as that is known, and reading goes on at the next line.
 * `onSkipped` is called at the end of such a line, and if `fatal` of one that is not UTF-8. Otherwise, bad bytes become
 * U+FFFD.
 */
export function lineReader(
  maxBytes: number,
  onLine: (line: string) => void,
  onTooLong: () => void,
  onSkipped?: (line: SkippedLine) => void,
  fatal = !!onSkipped,
): LineReader {
  const newDecoder = (): TextDecoder => new TextDecoder('utf-8', { fatal });
  let decoder = newDecoder();
  // A decoder that has once streamed is several times slower on Node, so whole lines have their own.
  const wholeLines = newDecoder();
  let text = '';
  let bytes = 0;
  let skipped: { head: string; tail: string; error?: unknown } | undefined;

  const skip = (part: Uint8Array, error?: unknown): void => {
    skipped ??= { head: text.slice(0, END_LENGTH), tail: text.slice(-END_LENGTH), error };
    if (skipped.head.length < END_LENGTH) skipped.head += lenient.decode(part.subarray(0, END_LENGTH));
    skipped.tail = (skipped.tail + lenient.decode(part.subarray(-END_LENGTH))).slice(-END_LENGTH);
    text = '';
  };
  const add = (part: Uint8Array, stream: boolean): void => {
    if (skipped) return skip(part);
    const isWhole = bytes === 0 && !stream;
    bytes += part.length;
    if (bytes > maxBytes) {
      skip(part);
      return onTooLong();
    }
    try {
      text += isWhole ? wholeLines.decode(part) : decoder.decode(part, { stream });
    } catch (error) {
      skip(part, error);
    }
  };
  const finish = (part: Uint8Array): void => {
    add(part, false);
    const [line, ends] = [text.trim(), skipped];
    text = '';
    bytes = 0;
    skipped = undefined;
    if (line) onLine(line);
    if (!ends) return;
    decoder = newDecoder();
    onSkipped?.(ends);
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
