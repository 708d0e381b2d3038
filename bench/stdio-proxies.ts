// What `mcpwatch run` and `mcpwatch start` add to a call, beside what a relay adds that only parses.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Comparison, compare, departure, rowsOf, type Side, type Way } from "./compare.js";
import { BIN, Child, newHome, scaled } from "./measure.js";
import { atMost, type Report, ratioRow } from "./report.js";
import { batchOf, PAGE, SMALL, savedAnswers, WORKLOADS, type Workload } from "./traffic.js";

const LIMITS = { "small call": 1.6, "4 KiB result": 2.4, "64 KiB result": 2, "1 MiB result": 2, "outbound call": 1.4 };
/** Where the system places the processes moves a ratio by a third, so each row is that of the middle run. */
const RUNS = 5;
const SERVERS = ["a", "b", "c"];

export const replayServer = (answers: string): string[] => ["bench/replay-server.mjs", answers];

/** A home whose policy lists three servers for `start`. */
export function hubHome(server: string[]): string {
  const home = newHome();
  const servers = Object.fromEntries(SERVERS.map((name) => [name, { command: process.execPath, args: server }]));
  writeFileSync(join(home, "policy.yaml"), JSON.stringify({ servers }));
  return home;
}

/** Every call goes to one of the servers, as with the baselines: waking three processes in turn takes longer by itself. */
export const prefixed = (call: Buffer): Buffer => Buffer.from(String(call).replace('"name":"', `$&${SERVERS[0]}__`));

const through =
  (child: Child, gapMs: number, address: typeof prefixed = (call) => call): Side =>
  async ({ call, result }) => {
    if (gapMs > 0) await sleep(gapMs);
    const { micros, answer } = await child.ask(address(call));
    return { micros, altered: departure(answer, result) };
  };

async function measure(
  command: "run" | "start",
  workloads: Workload[],
  { targets, gapMs = 0 }: { targets?: Way["targets"]; gapMs?: number } = {},
): Promise<Comparison[]> {
  const batches = workloads.map(batchOf);
  const server = replayServer(savedAnswers(batches));
  const direct = new Child(server);
  const relay = new Child(["--import", "tsx", "bench/parse-only-relay.ts", ...server]);
  const isHub = command === "start";
  const guard = isHub
    ? new Child([BIN, "start"], hubHome(server))
    : new Child([BIN, "run", "--", process.execPath, ...server]);
  const sides = {
    guard: through(guard, gapMs, isHub ? prefixed : undefined),
    baseline: through(relay, gapMs),
    direct: through(direct, gapMs),
  };
  const comparisons = await compare(
    { name: `\`${command}\``, ...sides, megabytes: () => guard.megabytes, targets },
    batches,
  );
  await Promise.all([direct.stop(), relay.stop(), guard.stop()]);
  return comparisons;
}

export async function benchRun(): Promise<Report> {
  const runs: Comparison[][] = [];
  while (runs.length < scaled(RUNS)) runs.push(await measure("run", WORKLOADS, { targets: LIMITS }));
  const comparisons = WORKLOADS.map(
    (_, at) => runs.map((run) => run[at]).sort((a, b) => a.ratio - b.ratio)[runs.length >> 1],
  );
  const [{ p99, baselineP99 }] = comparisons;
  const tail = ratioRow("A small call's p99 through `run`, beside the relay's", "µs", p99, baselineP99, atMost(3));
  return { ways: rowsOf(comparisons), targets: [tail] };
}

export const benchStart = async (): Promise<Report> => ({ ways: rowsOf(await measure("start", WORKLOADS)) });

/** Each kind has new processes, so that its memory and its alarms are its own. */
export async function benchInputs(): Promise<Report> {
  const { INPUTS } = await import("./inputs.js");
  const warmUp = { ...SMALL, count: 1000 };
  const ways = [];
  for (const workloads of INPUTS) ways.push(...rowsOf(await measure("run", [warmUp, ...workloads])).slice(1));
  // As a person's agent calls: too seldom for compiled code or the processor's caches to be of much help.
  const first = [
    { ...SMALL, count: 20 },
    { ...PAGE, name: "a new guard's first 200 results of 4 KiB, with pauses", count: 200 },
  ];
  return { ways: [...ways, ...rowsOf(await measure("run", first, { gapMs: 10 })).slice(1)] };
}
