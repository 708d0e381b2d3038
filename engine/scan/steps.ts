// Work that can pause, so that a large message holds up no other connection, and that costs a small one next to nothing.

/** It yields whenever `isTurnOver` says so. Another message may be judged at each pause. */
export type Steps<Result = void> = Generator<undefined, Result, undefined>;

/** A call through the HTTP proxy takes several rounds of the event loop, and waits for a turn in each. */
const TURN_MS = 1;

let turnEnd: number | undefined;

export const isTurnOver = (): boolean => turnEnd !== undefined && performance.now() > turnEnd;

export function atOnce<Result>(steps: Steps<Result>): Result {
  let step = steps.next();
  while (!step.done) step = steps.next();
  return step.value;
}

export async function inTurns<Result>(steps: Steps<Result>): Promise<Result> {
  for (;;) {
    await new Promise(setImmediate);
    turnEnd = performance.now() + TURN_MS;
    try {
      const step = steps.next();
      if (step.done) return step.value;
    } finally {
      turnEnd = undefined;
    }
  }
}
