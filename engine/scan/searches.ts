import type { Scan } from "./scan.js";
import { atOnce, type Steps } from "./steps.js";

/** Makes a search run once for each scan, however many rules ask, and not at all where no keyword stands. */
export function oncePerScan<T>(work: (scan: Scan) => T[]): (scan: Scan) => T[] {
  const nothing: T[] = [];
  return (scan) => {
    if (scan.text.spans.length === 0) return nothing;
    if (!scan.memo.has(work)) scan.memo.set(work, work(scan));
    return scan.memo.get(work) as T[];
  };
}

export interface Search<T> {
  (scan: Scan): T[];
  /** Does the search ahead of the rules, with pauses. */
  inSteps(scan: Scan): Steps;
}

/** As `oncePerScan`, for a search that takes long in a large message. */
export function searchOf<T>(work: (scan: Scan) => Steps<T[]>): Search<T> {
  const whole = (scan: Scan): T[] => {
    const ahead = scan.memo.get(work) as { found: T[]; isCut: boolean } | undefined;
    if (ahead?.isCut) scan.hasTooManyMatches = true;
    return ahead?.found ?? atOnce(work(scan));
  };
  return Object.assign(oncePerScan(whole), {
    *inSteps(scan: Scan): Steps {
      scan.memo.set(work, { found: yield* work(scan), isCut: scan.hasTooManyMatches });
      // Too many matches refuse a message only if it turns out to need this search.
      scan.hasTooManyMatches = false;
    },
  });
}
