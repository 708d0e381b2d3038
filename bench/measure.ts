// Children to measure, and the arithmetic and layout of figures.
import { type ChildProcessByStdio, execFileSync, spawn } from "node:child_process";
import { on } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { LineSplitter } from "../protocol/lines.js";

export const BIN = "dist/bin/mcpwatch.cjs";

/** Under 1 for a smoke run. */
export const SCALE = Number(process.env.BENCH_SCALE ?? 1);
export const scaled = (count: number): number => Math.ceil(count * SCALE);

export const percentile = (times: number[], share: number): number =>
  times.toSorted((a, b) => a - b)[Math.ceil(times.length * share) - 1];
export const median = (times: number[]): number => percentile(times, 0.5);

export const figure = (value: number): string =>
  value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });

export type Row = (string | number)[];

export const tableLine = (cells: Row): string =>
  `| ${cells.map((cell) => (typeof cell === "number" ? figure(cell) : cell)).join(" | ")} |`;

export const table = (head: string[], rows: Row[]): string =>
  [head, head.map((_, at) => (at === 0 ? "---" : "--:")), ...rows].map(tableLine).join("\n");

let homes: string | undefined;
const children = new Set<Child>();
process.on("exit", () => {
  // A guard that may still write its audit would keep its home from being removed.
  for (const child of children) child.kill("SIGKILL");
  if (homes) rmSync(homes, { recursive: true, force: true, maxRetries: 5 });
});

export function newHome(): string {
  homes ??= mkdtempSync(join(tmpdir(), "mcpwatch-bench-"));
  return mkdtempSync(join(homes, "home-"));
}

/** The defaults, except that no call is throttled. Variables such as NODE_OPTIONS would slow the baselines. */
export const environment = (home: string): NodeJS.ProcessEnv => ({
  PATH: process.env.PATH,
  HOME: home,
  MCPWATCH_HOME: home,
  MCPWATCH_MAX_CALLS_PER_MINUTE: "0",
});

export interface Answer {
  micros: number;
  /** The last of the answers. */
  answer: Buffer;
  answers: Buffer[];
}

interface Wait {
  lines: number;
  answers: Buffer[];
  start: number;
  resolve(answer: Answer): void;
  reject(error: Error): void;
}

const ANY_ID = -1;

/** A child that answers each line with a line. It ends with this process at the latest. */
export class Child {
  readonly ended: Promise<void>;
  private readonly process: ChildProcessByStdio<Writable, Readable, null>;
  private readonly waits = new Map<number, Wait>();

  constructor(args: string[], home = newHome(), { program = process.execPath, env = {} } = {}) {
    this.process = spawn(program, args, { env: { ...environment(home), ...env }, stdio: ["pipe", "pipe", "inherit"] });
    const lines = new LineSplitter(Number.POSITIVE_INFINITY, (line) => this.onLine(line));
    this.process.stdout.on("data", (chunk: Buffer) => lines.push(chunk));
    children.add(this);
    this.ended = new Promise((resolve) =>
      this.process.on("close", (code) => {
        children.delete(this);
        for (const { reject } of this.waits.values()) reject(new Error(`${args.join(" ")} ended with ${code}.`));
        resolve();
      }),
    );
  }

  /** Sends the lines without waiting, and times the answers. With no lines, it gives the next line printed. */
  ask(...lines: Buffer[]): Promise<Answer> {
    return this.send(ANY_ID, lines);
  }

  /** For an envelope whose verdict may overtake another's. */
  askById(id: number, line: Buffer): Promise<Answer> {
    return this.send(id, [line]);
  }

  /** The URL that a server prints when it listens. */
  async url(): Promise<URL> {
    for await (const [chunk] of on(this.process.stdout, "data", { close: ["close"] })) {
      const printed = /http:[^\s,]+/.exec(String(chunk));
      if (printed) return new URL(printed[0]);
    }
    throw new Error(`${this.process.spawnargs.join(" ")} ended before it listened.`);
  }

  get megabytes(): number {
    return residentMegabytes(String(this.process.pid));
  }

  /** Of the engine that an adapter in this child has started. */
  get engineMegabytes(): number {
    const pids = execFileSync("pgrep", ["-P", String(this.process.pid), "-f", " engine$"], { encoding: "utf8" });
    return residentMegabytes(pids.trim());
  }

  stop(): Promise<void> {
    this.process.stdin.end();
    return this.ended;
  }

  kill(signal?: NodeJS.Signals): Promise<void> {
    this.process.kill(signal);
    return this.ended;
  }

  private send(id: number, lines: Buffer[]): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (!children.has(this)) throw new Error(`${this.process.spawnargs.join(" ")} has ended.`);
      this.waits.set(id, { lines: lines.length, answers: [], start: performance.now(), resolve, reject });
      this.process.stdin.cork();
      for (const line of lines) this.process.stdin.write(line);
      this.process.stdin.uncork();
    });
  }

  private onLine(answer: Buffer): void {
    const id = this.waits.has(ANY_ID) ? ANY_ID : Number.parseInt(answer.toString("latin1", '{"id":'.length, 24), 10);
    const wait = this.waits.get(id);
    if (!wait || wait.answers.push(answer) < wait.lines) return;
    wait.resolve({ micros: 1000 * (performance.now() - wait.start), answer, answers: wait.answers });
    this.waits.delete(id);
  }
}

const residentMegabytes = (pid: string): number => Number(execFileSync("ps", ["-o", "rss=", "-p", pid])) / 1024;
