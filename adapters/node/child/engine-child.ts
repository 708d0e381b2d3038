import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { MAX_MESSAGE_BYTES, PROTOCOL_VERSION } from "../../../protocol/limits.js";
import { LineSplitter } from "../../../protocol/lines.js";
import type { EngineOptions } from "../engine-options.js";
import { commandOf, timeoutOf } from "./settings.js";
import { type Answer, controlLine, type Line, readAnswer } from "./wire.js";

/** Redactions can make a message longer than the one that was sent. */
const MAX_ANSWER_BYTES = 4 * MAX_MESSAGE_BYTES;
const HELLO_ID = 0;
const HAS_PROCESS_GROUPS = process.platform !== "win32";
const SAME_VERSION = "Check that the engine command is mcpwatch, of the same version as this adapter.";

export const cannotStart = (cause: string): string =>
  `could not be started (${cause}). Set the "engine" option or MCPWATCH_ENGINE to the command that runs mcpwatch.`;

export interface Question {
  askedAt: number;
  /** How much longer than others it may take, because a person is asked. */
  holdMs?: number;
  accepts(answer: Answer): boolean;
  /** Gets nothing when the engine failed. */
  settle(answer?: Answer): void;
}

export interface ChildEvents {
  onHello(failOpen: boolean): void;
  /** `fault` ends the sentence "The engine …", and goes on to give the cure. */
  onFailure(fault: string): void;
}

const running = new Set<EngineChild>();
// An idle engine sees its stdin end, and finishes its audit. One that owes an answer may be too stuck to see it.
process.on("exit", () => {
  for (const child of running) child.killIfBusy();
});

/** One engine process, from its start to its first fault. */
export class EngineChild {
  private readonly child: ChildProcessByStdio<Writable, Readable, null>;
  private readonly waiting = new Map<unknown, Question>();
  private readonly timeoutMs: number;
  private readonly gone: Promise<void>;
  /** One timer serves all questions. It alone keeps the host alive, and only while one of them waits. */
  private timer: NodeJS.Timeout | undefined;
  private stopping = false;
  private over = false;

  constructor(
    options: EngineOptions,
    private readonly events: ChildEvents,
  ) {
    const [program, ...words] = commandOf(options);
    this.timeoutMs = timeoutOf(options);
    // In a group of its own, Ctrl-C leaves the engine running while the server drains.
    this.child = spawn(program, words, {
      stdio: ["pipe", "pipe", "inherit"],
      windowsHide: true,
      detached: HAS_PROCESS_GROUPS,
    });
    this.child.on("error", (error) => this.fail(cannotStart(error.message)));
    this.gone = new Promise((resolve) => {
      this.child.on("close", (code, signal) => {
        this.fail(`exited with ${signal ?? `code ${code}`}. See its output above, or run its command by hand.`);
        resolve();
      });
    });
    const { stdin, stdout } = this.child;
    if (!stdout) {
      this.over = true;
      throw new Error("this process has no file descriptors left");
    }
    const lines = new LineSplitter(MAX_ANSWER_BYTES, (line) => this.receive(line));
    stdout.on("data", (chunk: Buffer) => lines.push(chunk));
    // A broken pipe shows as the child's exit or as a missed deadline, and both say more.
    for (const pipe of [stdin, stdout]) (pipe as Socket).on("error", () => {}).unref();
    this.child.unref();
    running.add(this);
    this.greet(options);
  }

  ask(id: number, line: Line, question: Question): void {
    if (this.over || this.stopping) {
      question.settle();
      return;
    }
    const { stdin } = this.child;
    stdin.cork();
    for (const part of line) stdin.write(part);
    stdin.uncork();
    this.waiting.set(id, question);
    if (this.timer) this.timer.ref();
    else this.watchDeadline(this.timeoutMs);
  }

  /** Lets the engine answer what it has been asked, and exit. */
  async stop(): Promise<void> {
    this.stopping = true;
    this.child.stdin.end();
    this.child.ref();
    const patience = setTimeout(() => this.fail("did not exit when its input ended."), this.timeoutMs);
    await this.gone;
    clearTimeout(patience);
  }

  killIfBusy(): void {
    if (this.waiting.size > 0) this.kill();
  }

  /** The whole group, since the command may be a wrapper script. */
  private kill(): void {
    const { pid } = this.child;
    if (pid === undefined) return;
    try {
      if (HAS_PROCESS_GROUPS) process.kill(-pid, "SIGKILL");
      else this.child.kill("SIGKILL");
    } catch {
      // It has ended already.
    }
  }

  private greet(options: EngineOptions): void {
    this.ask(HELLO_ID, controlLine(HELLO_ID, "hello", { protocol: PROTOCOL_VERSION, options }), {
      askedAt: performance.now(),
      accepts: ({ protocol, failOpen }) => protocol === PROTOCOL_VERSION && typeof failOpen === "boolean",
      settle: (answer) => {
        if (!answer) return;
        this.events.onHello(answer.failOpen === true);
        this.child.stdin.uncork();
      },
    });
    // An engine that refuses its options must not judge, or record, any message without them.
    this.child.stdin.cork();
  }

  private receive(line: Buffer): void {
    let id: unknown;
    let answer: Answer;
    try {
      if (line.length > MAX_ANSWER_BYTES) throw new RangeError("The line was cut short.");
      [id, answer] = readAnswer(line);
    } catch {
      this.fail(`wrote something that is not an answer. ${SAME_VERSION}`);
      return;
    }
    const question = this.waiting.get(id);
    if (question?.accepts(answer)) {
      this.waiting.delete(id);
      if (this.waiting.size === 0) this.timer?.unref();
      question.settle(answer);
    } else if (typeof answer.error !== "string") {
      this.fail(`gave an answer that fits no question. ${SAME_VERSION}`);
    } else if (id === HELLO_ID) {
      this.fail(`refused its options: ${answer.error} Correct it in the options, the variables or the policy.`);
    } else {
      this.fail(`refused a line: ${answer.error} ${SAME_VERSION}`);
    }
  }

  private watchDeadline(delayMs: number): void {
    // If the host's own loop was blocked, the answer is already in the pipe. It is read before an immediate runs.
    this.timer = setTimeout(() => setImmediate(() => this.checkDeadline()), delayMs);
  }

  private checkDeadline(): void {
    this.timer = undefined;
    if (this.waiting.size === 0) return;
    // The timer never sleeps past the deadline that a new question would have.
    const now = performance.now();
    let earliest = now;
    for (const { askedAt, holdMs = 0 } of this.waiting.values()) earliest = Math.min(earliest, askedAt + holdMs);
    const leftMs = earliest + this.timeoutMs - now;
    if (leftMs > 0) this.watchDeadline(leftMs);
    else this.fail(`gave no answer in ${this.timeoutMs} ms. If this machine is overloaded, raise "timeoutMs".`);
  }

  private fail(fault: string): void {
    if (this.over) return;
    this.over = true;
    running.delete(this);
    clearTimeout(this.timer);
    this.kill();
    this.child.stdin?.destroy();
    this.child.stdout?.destroy();
    if (!this.stopping) this.events.onFailure(fault);
    const unanswered = [...this.waiting.values()];
    this.waiting.clear();
    for (const question of unanswered) question.settle();
  }
}
