/** Deletes the oldest entries of a `Map` or a `Set` until at most `max` are left. */
export function trimOldest<Key>(entries: Map<Key, unknown> | Set<Key>, max: number): void {
  while (entries.size > max) entries.delete(entries.keys().next().value!);
}
