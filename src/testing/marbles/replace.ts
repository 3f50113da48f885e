import type { Subscription } from 'rxjs';

/** Replaces a property of an object until `patches` is unsubscribed. */
export function replace<T extends object, K extends keyof T>(
  patches: Subscription,
  target: T,
  key: K,
  value: T[K],
): void {
  const before = Object.getOwnPropertyDescriptor(target, key);
  Object.defineProperty(target, key, { value, configurable: true, writable: true, enumerable: before?.enumerable });
  patches.add(() => (before ? Object.defineProperty(target, key, before) : Reflect.deleteProperty(target, key)));
}
