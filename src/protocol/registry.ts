/**
 * A long-lived collection of values that come and go with each call, in insertion order.
 *
 * It replaces a Set or a Map there. When V8 resizes one of those, the discarded table keeps its values alive until the
 * next full GC, so under load every call would be copied to the old generation. Here the table holds only a box, which
 * is emptied on removal.
 */
export class Registry<T> implements Iterable<T> {
  private readonly boxes = new Map<unknown, { value: T | undefined }>();
  private added = 0;

  get size(): number {
    return this.boxes.size;
  }

  /** Returns the function that removes it. Give every value a `key` or none. A value replaces the one with its key. */
  add(value: T, key: unknown = this.added++): () => void {
    const box: { value: T | undefined } = { value };
    this.boxes.set(key, box);
    return () => {
      box.value = undefined;
      if (this.boxes.get(key) === box) this.boxes.delete(key);
    };
  }

  get(key: unknown): T | undefined {
    return this.boxes.get(key)?.value;
  }

  *[Symbol.iterator](): Iterator<T> {
    for (const { value } of this.boxes.values()) yield value!;
  }
}
