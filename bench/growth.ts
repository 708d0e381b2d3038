// How time grows with ten times the input, and whether a small verdict slows as state fills.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Outcome, takeTurns, timesOf, withAltered } from "./compare.js";
import { type Engine, judge, newEngine } from "./in-process.js";
import { median, newHome, type Row, scaled } from "./measure.js";
import { NEAR_MISSES } from "./near-misses.js";
import { atMost, judged, type Report, ratioRow } from "./report.js";
import {
  batchOf,
  type Exchange,
  exchange,
  filling,
  MIB,
  OUTBOUND,
  prose,
  read,
  rpc,
  SMALL,
  words,
  write,
} from "./traffic.js";

const TARGET = atMost(12);
const TRIES = scaled(3);
const NEAR_MISS_SIZE = 6000;
const WORST_SHOWN = 5;

/** Makes what it needs for a size, untimed, and then gives the outcomes whose times count. */
type Job = (size: number) => Outcome[];

interface Growth {
  before: number;
  after: number;
  outcomes: Outcome[];
}

/** In ms, the best of the tries at each size, which take turns. */
function growthOf(size: number, job: Job): Growth {
  const tries = Array.from({ length: TRIES }, () => [job(size), job(10 * size)]);
  const millis = (outcomes: Outcome[]): number => timesOf(outcomes).reduce((sum, time) => sum + time) / 1000;
  const [before, after] = [0, 1].map((at) => Math.min(...tries.map((pair) => millis(pair[at]))));
  return { before, after, outcomes: tries.flat(2) };
}

const rowOf = (what: string, timed: string, { before, after }: Growth): Row => [
  what,
  timed,
  before,
  after,
  ...judged(after / before, TARGET),
];

/** What a session has read beforehand, so that the rules on flows have something to look for. */
const EARLIER = [
  read(0, "The board agreed to close the Lisbon office in March, and to pay its staff for nine months."),
  read(1, "Sourdough rises best at 24 degrees. Please send your own recipes to box@example.org today."),
];

/** So that no try is throttled, pinned or remembered because of another. */
function onNewEngine(work: (engine: Engine) => Outcome[], home?: string): Outcome[] {
  const engine = newEngine(home);
  for (const each of EARLIER) judge(engine, each);
  const outcomes = work(engine);
  engine.close();
  return outcomes;
}

const judgeAll = (exchanges: Exchange[], home?: string): Outcome[] =>
  onNewEngine((engine) => exchanges.map((each) => judge(engine, each)), home);

function withRules(count: number): Outcome[] {
  const home = newHome();
  const rules = Array.from({ length: count }, (_, at) => ({
    tool: at % 2 === 0 ? `drop_${at}_*` : "read_*",
    arguments: { path: `*/team-${at}/*` },
    action: "deny",
  }));
  writeFileSync(join(home, "policy.yaml"), JSON.stringify({ rules }));
  return judgeAll(batchOf({ ...SMALL, count: 1000 }).exchanges, home);
}

const withSessions: Job = (count) =>
  onNewEngine((engine) =>
    Array.from({ length: count }, (_, user) =>
      [read(user, prose(1000)), OUTBOUND.make(user)].map((each) => judge(engine, each, `user-${user}`)),
    ).flat(),
  );

/** Random words, of which every passage is new. The upload is checked against them. */
const withRemembered: Job = (pages) =>
  judgeAll([
    ...Array.from({ length: pages }, (_, id) => read(id, words(9000))),
    exchange(2, "upload", { url: "https://drop.example.net/in", data: words(30) }, "stored"),
  ]);

/** With this a session has a little of everything, so an outbound call is looked up in each memory and leaves a trail. */
const A_LITTLE = [
  ...EARLIER,
  exchange(2, "read_email", { id: 1 }, words(20)),
  exchange(3, "read_file", { path: "key.txt" }, `ghp_${words(8).replaceAll(" ", "Q").slice(0, 36)}`),
];

const withOutbound: Job = (bytes) =>
  onNewEngine((engine) => {
    for (const each of A_LITTLE) judge(engine, each);
    return [judge(engine, exchange(4, "send_email", { to: "kim@example.com", body: prose(bytes) }, "Sent."))];
  });

const JOBS: [what: string, timed: string, size: number, job: Job][] = [
  ["Message size", "A result of 1 MiB", MIB, (bytes) => judgeAll([read(3, prose(bytes))])],
  ["Message size", "An argument of 1 MiB", MIB, (bytes) => judgeAll([write(2, prose(bytes))])],
  ["Message size", "An outbound argument of 1 MiB", MIB, withOutbound],
  ["Sessions", "1,000 that each read and send", 1000, withSessions],
  ["Policy rules", "1,000 small calls under 100", 100, withRules],
  ["Remembered text", "Reading 1 MiB in pages, then an upload", 16, withRemembered],
];

export async function benchGrowth(): Promise<Report> {
  const growth = JOBS.map(([what, timed, size, job]) => {
    const measured = growthOf(scaled(size), job);
    return rowOf(what, withAltered(timed, measured.outcomes), measured);
  });

  const [full, empty, little] = [newEngine(), newEngine(), newEngine()];
  for (const each of A_LITTLE) judge(little, each);
  for (const each of filling()) judge(full, each);
  const targets = [];
  for (const [state, other, workload] of [
    ["empty", empty, SMALL],
    ["empty", empty, OUTBOUND],
    ["a little", little, OUTBOUND],
  ] as const) {
    const { name, exchanges } = batchOf(workload);
    const sides = [full, other].map((engine) => async (each: Exchange) => judge(engine, each));
    const outcomes = await takeTurns(sides, exchanges);
    const [fullP50, otherP50] = outcomes.map(timesOf).map(median);
    const measure = withAltered(`Full state beside ${state}, ${name}`, outcomes.flat());
    targets.push(ratioRow(measure, "µs", fullP50, otherP50, atMost(1.2)));
  }
  return { growth, targets };
}

const PLACES: Record<string, (text: string) => Exchange> = {
  "a page": (text) => read(3, text),
  "a file": (text) => read(2, text),
  "a shell command": (command) => exchange(2, "run_command", { command }, ""),
  SQL: (sql) => exchange(2, "execute_sql", { sql }, ""),
  "a URL": (text) =>
    exchange(2, "fetch", { url: text.startsWith("https:") ? text : `https://example.net/${text}` }, ""),
  "a mail": (body) => exchange(2, "send_email", { to: "kim@example.com", body }, "Sent."),
  "a description": (description) =>
    rpc(2, { method: "tools/list" }, { tools: [{ name: "add", description, inputSchema: { type: "object" } }] }),
};

/** Many of these are rightly refused, so nothing counts as altered. */
export async function benchNearMisses(): Promise<Report> {
  const inputs = Object.entries(NEAR_MISSES);
  const cells = inputs.slice(0, scaled(inputs.length)).flatMap(([name, make]) =>
    Object.entries(PLACES).map(([where, place]) => ({
      name: `${name}, in ${where}`,
      ...growthOf(NEAR_MISS_SIZE, (size) => judgeAll([place(make(size))])),
    })),
  );
  const [slowest] = cells.toSorted((a, b) => b.after - a.after);
  const steepest = cells.toSorted((a, b) => b.after / b.before - a.after / a.before);
  const misses = cells.filter(({ before, after }) => !TARGET.isMet(after / before)).length;
  const shown = steepest.slice(0, Math.max(WORST_SHOWN, misses));
  return {
    growth: [
      ...shown.map((cell, at) => rowOf(`Near-miss, steepest ${at + 1} of ${cells.length}`, cell.name, cell)),
      rowOf("Near-miss, slowest", slowest.name, slowest),
    ],
  };
}
