import { trimOldest } from './trim.js';

/** How many callers with lost state are remembered. */
const MAX_REMEMBERED = 100_000;
/** Equals no count of moves. */
const CLOSED = -1;

/** Tracks callers whose state in this process is lost: it was closed, or their session has been to another instance. */
export class Losses {
  /** For each caller, how often its session had moved between instances at its last call, or `CLOSED`. 0 is not stored. */
  private readonly moves = new Map<string, number>();

  lossOf(key: string, moves: number): 'closed' | 'moved' | undefined {
    const expected = this.moves.get(key) ?? 0;
    if (expected === moves) return undefined;
    return expected === CLOSED ? 'closed' : 'moved';
  }

  record(key: string, moves: number): void {
    this.moves.delete(key);
    if (moves !== 0) this.moves.set(key, moves);
    trimOldest(this.moves, MAX_REMEMBERED);
  }

  recordClosed(key: string): void {
    this.record(key, CLOSED);
  }
}
