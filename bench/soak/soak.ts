import { hash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Verification } from "../../engine/audit/verify.js";
import { checkAudit, checkServers, type Footprint, Footprints } from "./checks.js";
import { proxyRoute, workersRoute } from "./http-route.js";
import { commandOf, isRunning, PATIENCE_MS, Processes, until } from "./processes.js";
import { MCPWATCH, type Rig, type Route } from "./route.js";
import { hubRoute, runRoute } from "./stdio-route.js";
import { type Random, Traffic } from "./traffic.js";

const AGENTS = 16;
const SAMPLES = 100;
/** Enough problems to see what is wrong. The run stops there. */
const MOST_PROBLEMS = 20;

export interface Plan {
  messages: number;
  kills: number;
  seed: number;
  minutes: number;
  onProgress?(messages: number): void;
}

export interface Report {
  problems: string[];
  /** The end of the processes' stderr. */
  log: string;
  seconds: number;
  counts: Traffic["counts"];
  byRoute: Record<string, number>;
  kills: Record<string, number>;
  processes: number;
  footprints: Footprint[];
  audit: Verification;
}

function seeded(seed: string): Random {
  let count = 0;
  return (below) => hash("sha256", `${seed} ${count++}`, "buffer").readUInt32LE() % below;
}

/** The defaults, but that nothing is throttled, no call waits for a person, and a slow machine is no fault. */
const environment = (folder: string, reached: string): NodeJS.ProcessEnv => ({
  PATH: process.env.PATH,
  HOME: folder,
  PYTHONDONTWRITEBYTECODE: "1",
  SOAK_LOG: reached,
  MCPWATCH_HOME: join(folder, "home"),
  MCPWATCH_ENGINE: MCPWATCH.map((word) => JSON.stringify(word)).join(" "),
  MCPWATCH_MAX_CALLS_PER_MINUTE: "0",
  MCPWATCH_MAX_SCORE: "0",
  MCPWATCH_BREAKER_FAILURES: "0",
  MCPWATCH_HOLD: "never",
  MCPWATCH_AUDIT_MEGABYTES: "16384",
  MCPWATCH_TIMEOUT_MS: String(PATIENCE_MS),
  MCPWATCH_CALL_TIMEOUT_SECONDS: "0",
});

class Soak implements Rig {
  readonly folder = mkdtempSync(join(tmpdir(), "mcpwatch-soak-"));
  readonly reached = join(this.folder, "reached.txt");
  readonly processes = new Processes(environment(this.folder, this.reached));
  private readonly problems: string[] = [];
  private readonly kills: Record<string, number> = {};
  private readonly footprints = new Footprints();
  private readonly startedAt = performance.now();
  private routes: Route[] = [];
  private isAbandoned = false;

  constructor(private readonly plan: Plan) {}

  readonly fail = (problem: string): void => {
    if (this.problems.length < MOST_PROBLEMS) this.problems.push(problem);
    else this.isAbandoned = true;
  };

  async run(): Promise<Report> {
    const workers = await workersRoute(this);
    const proxies = [runRoute(this, true), runRoute(this, false), hubRoute(this), await proxyRoute(this)];
    this.routes = [workers, ...proxies];
    const traffic = new Traffic(this, [[workers], [workers], proxies, proxies, proxies]);
    let isOver = false;
    const work = this.load(traffic).finally(() => {
      isOver = true;
    });
    await Promise.race([work, until(() => isOver || this.isStuck(traffic), Number.POSITIVE_INFINITY)]);
    const seconds = (performance.now() - this.startedAt) / 1000;
    await this.stop();
    checkServers(this, traffic);
    return {
      footprints: this.footprints.check(this, traffic.counts.messages),
      audit: checkAudit(join(this.folder, "home"), this, traffic),
      problems: this.problems,
      log: this.processes.log,
      seconds,
      counts: traffic.counts,
      byRoute: Object.fromEntries(traffic.byRoute),
      kills: this.kills,
      processes: this.processes.count,
    };
  }

  clearUp(): void {
    for (const pid of this.processes.running()) this.processes.kill(pid);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  private async load(traffic: Traffic): Promise<void> {
    const { messages, seed } = this.plan;
    const agent = async (number: number): Promise<void> => {
      const random = seeded(`${seed} agent ${number}`);
      while (traffic.counts.messages < messages && !this.isAbandoned) await traffic.step(random);
    };
    /** Does something `times` times, evenly spread over the run. */
    const spread = async (times: number, task: (turn: number) => unknown): Promise<void> => {
      for (let turn = 0; turn < times && !this.isAbandoned; turn++) {
        const isDue = (): boolean => this.isAbandoned || traffic.counts.messages >= (messages * (turn + 0.5)) / times;
        await until(isDue, Number.POSITIVE_INFINITY);
        await task(turn);
      }
    };
    await this.awaitService(traffic);
    const kinds = this.routes.flatMap((route) => Object.keys(route.victims).map((kind) => ({ route, kind })));
    const random = seeded(`${seed} kills`);
    const bag: typeof kinds = [];
    await Promise.all([
      ...Array.from({ length: AGENTS }, (_, number) => agent(number)),
      // Drawn from a bag, so that even a short run kills every kind.
      spread(this.plan.kills, () => {
        if (bag.length === 0) bag.push(...kinds);
        return this.kill(bag.splice(random(bag.length), 1)[0], random(12));
      }),
      spread(SAMPLES, () => {
        this.processes.survey();
        this.footprints.sample(this.routes, traffic.counts.messages / messages);
        this.plan.onProgress?.(traffic.counts.messages);
      }),
    ]);
    await this.awaitService(traffic);
    await traffic.leakOldest(20);
  }

  private async awaitService(traffic: Traffic): Promise<void> {
    for (const route of this.routes)
      if (!(await until(() => this.isAbandoned || traffic.add(route, "ana", 0))))
        this.fail(`${route.name} does not serve.`);
  }

  private async kill({ route, kind }: { route: Route; kind: string }, pick: number): Promise<void> {
    const candidates = (): number[] => route.victims[kind]().filter(isRunning);
    // The last one of its kind may not be back yet.
    await until(() => candidates().length > 0, 2000);
    const pid = candidates().at(pick % candidates().length);
    if (pid === undefined) return;
    route.noteKill(pid);
    this.processes.kill(pid);
    await until(() => !isRunning(pid));
    route.noteKill(pid);
    const name = `${route.name}: ${kind}`;
    this.kills[name] = (this.kills[name] ?? 0) + 1;
  }

  private isStuck({ waiting }: Traffic): boolean {
    const now = performance.now();
    const [id, since = now] = waiting.entries().next().value ?? [];
    if (now - since > PATIENCE_MS) this.fail(`Request ${id} has no answer.`);
    else if (now - this.startedAt > this.plan.minutes * 60_000) this.fail(`It took over ${this.plan.minutes} minutes.`);
    else return false;
    this.isAbandoned = true;
    return true;
  }

  /** Ends each route as its user would, after which nothing that was ever started may be running. */
  private async stop(): Promise<void> {
    const { processes } = this;
    processes.survey();
    for (const route of this.routes) route.stop();
    await until(() => processes.running().length === 0);
    for (const pid of processes.running()) this.fail(`A process is left: ${commandOf(pid)}`);
  }
}

export async function soak(plan: Plan): Promise<Report> {
  const run = new Soak(plan);
  const clearUp = (): void => run.clearUp();
  process.once("exit", clearUp);
  try {
    return await run.run();
  } finally {
    process.off("exit", clearUp);
    clearUp();
  }
}
