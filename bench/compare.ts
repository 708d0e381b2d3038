// A guard and its baseline, given the same exchanges in turn.
import { median, percentile, type Row } from "./measure.js";
import { atMost, judged } from "./report.js";
import type { Batch, Exchange } from "./traffic.js";

export interface Outcome {
  micros: number;
  /** What came in place of the original, if anything did. */
  altered?: string;
}

export type Side = (exchange: Exchange) => Promise<Outcome>;

export interface Way {
  name: string;
  guard: Side;
  baseline: Side;
  /** With no proxy at all. The ratio is then of what the other two add to it. */
  direct?: Side;
  megabytes(): number;
  /** The highest ratio, by the name of the input. */
  targets?: Record<string, number>;
}

export interface Comparison {
  row: Row;
  ratio: number;
  p99: number;
  baselineP99: number;
}

/** They take turns at going first, so that the machine's noise falls on all alike. */
export async function takeTurns<Input, Output>(
  sides: ((input: Input) => Promise<Output>)[],
  inputs: Input[],
): Promise<Output[][]> {
  const outputs = sides.map((): Output[] => []);
  for (const [turn, input] of inputs.entries()) {
    for (let offset = 0; offset < sides.length; offset++) {
      const at = (turn + offset) % sides.length;
      outputs[at].push(await sides[at](input));
    }
  }
  return outputs;
}

export const timesOf = (outcomes: Outcome[]): number[] => outcomes.map(({ micros }) => micros);

/** "3 of 200" in bold, or nothing. The first of them is printed, to show the cause. */
function alteredAmong(outcomes: Partial<Outcome>[], what: string): string {
  const altered = outcomes.filter((outcome) => outcome.altered !== undefined);
  if (altered.length === 0) return "";
  console.error(`Altered (${what}): ${JSON.stringify(altered[0].altered)}`);
  return `**${altered.length} of ${outcomes.length}**`;
}

/** The name of a measure, with the count of altered exchanges if there were any. */
export function withAltered(name: string, outcomes: Partial<Outcome>[]): string {
  const count = alteredAmong(outcomes, name);
  return count ? `${name} (${count} altered)` : name;
}

/** A little of `got`, from just before it departs from `expected`. */
export function departure(got: Buffer, expected: Buffer): string | undefined {
  if (got.equals(expected)) return undefined;
  const at = got.findIndex((byte, index) => byte !== expected[index]);
  return got.toString("utf8", Math.max(0, at - 60), at + 300);
}

export async function compare(way: Way, batches: Batch[]): Promise<Comparison[]> {
  const comparisons: Comparison[] = [];
  for (const { name, exchanges } of batches) {
    const outcomes = await takeTurns([way.guard, way.baseline, ...(way.direct ? [way.direct] : [])], exchanges);
    const times = outcomes.map(timesOf);
    const [p50, baselineP50, direct = 0] = times.map(median);
    const [p99, baselineP99] = times.map((each) => percentile(each, 0.99));
    const limit = way.targets?.[name];
    const [added, baselineAdded] = [p50 - direct, baselineP50 - direct];
    const [shown, target] = judged(added / baselineAdded, limit ? atMost(limit) : undefined);
    // A ratio below zero would seem to meet its target.
    const ratio = [added > 0 && baselineAdded > 0 ? shown : "**noise**", target];
    const altered = alteredAmong(outcomes[0], `${way.name}, ${name}`) || 0;
    const row = [way.name, name, p50, p99, baselineP50, baselineP99, direct || "", ...ratio, way.megabytes(), altered];
    comparisons.push({ row, ratio: added / baselineAdded, p99, baselineP99 });
  }
  return comparisons;
}

export const rowsOf = (comparisons: Comparison[]): Row[] => comparisons.map(({ row }) => row);
