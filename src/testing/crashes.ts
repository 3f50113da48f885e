// `marbles` does not create a test's calls, so it reads their masked errors from here. Marble tests never overlap.
let first: ErrorOptions | undefined;

/** Records an unexpected error of a call that `mcpCall` made. */
export function recordCrash(cause: unknown): void {
  first ??= { cause };
}

/** The first error that was recorded since this was last called, as a `cause`. */
export function takeCrash(): ErrorOptions | undefined {
  const crash = first;
  first = undefined;
  return crash;
}
