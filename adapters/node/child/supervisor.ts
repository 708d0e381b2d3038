import { ALLOW, type Checker, type Context, type OpenContext, type Verdict } from "../checker.js";
import type { EngineOptions } from "../engine-options.js";
import { parseJson, refuseUnchecked, UNCHECKED } from "../fallback.js";
import { log, messageOf } from "../log.js";
import { cannotStart, EngineChild } from "./engine-child.js";
import { failsOpen, onlyWatches } from "./settings.js";
import { type Answer, controlLine, isVerdict, type Line, messageLine } from "./wire.js";

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 10_000;
const HEALTHY_RUN_MS = 10_000;

const isClosed = (answer: Answer): boolean => answer.closed === true;

/** Keeps an engine running, and answers for it while there is none. */
export class Supervisor implements Checker {
  private child: EngineChild | undefined;
  private lastId = 0;
  private startedAt = 0;
  private nextStartAt = 0;
  private nextPauseMs = 0;
  private engineFailsOpen: boolean | undefined;

  constructor(private readonly options: EngineOptions) {}

  check(context: Context, message: Buffer, onHeld?: () => void): Promise<Verdict> {
    const id = ++this.lastId;
    const fallback = (): Verdict => {
      const passes = this.failsOpen() && (onlyWatches(this.options) || parseJson(message) !== undefined);
      return passes ? ALLOW : refuseUnchecked(context.from, message);
    };
    return this.ask(id, messageLine(id, context, message), context.conn, fallback, onHeld);
  }

  open(context: OpenContext): Promise<Verdict> {
    const id = ++this.lastId;
    return this.ask(id, controlLine(id, "open", context), context.conn, () =>
      this.failsOpen() ? ALLOW : { ...UNCHECKED, status: 503 },
    );
  }

  close(conn: string): void {
    const id = ++this.lastId;
    this.child?.ask(id, controlLine(id, "close", { conn }), {
      askedAt: performance.now(),
      accepts: isClosed,
      settle() {},
    });
  }

  async stop(): Promise<void> {
    const { child } = this;
    this.child = undefined;
    await child?.stop();
  }

  private ask(id: number, line: Line, conn: string, fallback: () => Verdict, onHeld?: () => void): Promise<Verdict> {
    return new Promise((resolve) => {
      const child = this.child ?? this.start();
      const settle = (answer?: Answer): void => {
        const isHeld = child && answer?.holdMs;
        resolve(isHeld ? this.wait(child, conn, answer) : ((answer as Verdict | undefined) ?? fallback()));
        if (isHeld && onHeld) queueMicrotask(onHeld);
      };
      if (child) child.ask(id, line, { askedAt: performance.now(), accepts: isVerdict, settle });
      else settle();
    });
  }

  /** The last verdict on a held call. If its engine fails meanwhile, the refusal stands, even when failing open. */
  private wait(child: EngineChild, conn: string, refusal: Answer): Promise<Verdict> {
    const id = ++this.lastId;
    return new Promise((resolve) =>
      child.ask(id, controlLine(id, "wait", { conn, pending: refusal.pending }), {
        askedAt: performance.now(),
        holdMs: refusal.holdMs,
        accepts: isVerdict,
        settle: (last = refusal) => resolve(last as Verdict),
      }),
    );
  }

  private start(): EngineChild | undefined {
    if (performance.now() < this.nextStartAt) return undefined;
    this.startedAt = performance.now();
    try {
      this.child = new EngineChild(this.options, {
        onHello: (failOpen) => {
          this.engineFailsOpen = failOpen;
        },
        onFailure: (fault) => this.failed(fault),
      });
    } catch (error) {
      this.failed(cannotStart(messageOf(error)));
    }
    return this.child;
  }

  private failed(fault: string): void {
    const now = performance.now();
    const pauseMs = now - this.startedAt < HEALTHY_RUN_MS ? this.nextPauseMs : 0;
    this.child = undefined;
    this.nextStartAt = now + pauseMs;
    this.nextPauseMs = Math.min(pauseMs * 2 || FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    log(`The engine ${fault} Until it runs again, messages ${this.failsOpen() ? "pass unchecked" : "are refused"}.`);
  }

  private failsOpen(): boolean {
    return this.engineFailsOpen ?? failsOpen(this.options);
  }
}
