import { noop } from 'rxjs';
import { attempt } from '../../protocol/eventually.js';

/** Has `signal` report a listener that throws or rejects. Runtimes treat that as uncaught, which ends the process. */
export function guardListeners(signal: AbortSignal, report: (error: unknown) => void): AbortSignal {
  const guards = new WeakMap<object, EventListener>();
  const guardOf = (listener: EventListenerOrEventListenerObject): EventListener => {
    const hear = (event: Event): unknown =>
      typeof listener === 'function' ? listener.call(signal, event) : listener.handleEvent(event);
    if (!guards.has(listener)) guards.set(listener, (event) => attempt(() => hear(event), noop, report));
    return guards.get(listener)!;
  };
  const guarding = (name: 'addEventListener' | 'removeEventListener'): PropertyDescriptor => ({
    configurable: true,
    writable: true,
    value: (type: string, listener: EventListenerOrEventListenerObject | null, options?: boolean) =>
      EventTarget.prototype[name].call(signal, type, listener && guardOf(listener), options),
  });
  let onabort: EventListener | null = null;
  return Object.defineProperties(signal, {
    addEventListener: guarding('addEventListener'),
    removeEventListener: guarding('removeEventListener'),
    onabort: {
      configurable: true,
      get: () => onabort,
      set(listener: EventListener | null) {
        if (onabort) signal.removeEventListener('abort', onabort);
        if ((onabort = listener)) signal.addEventListener('abort', listener);
      },
    },
  });
}
