import { LARGE_BYTES } from "../protocol/limits.js";
import type { Direction, HttpContext } from "../protocol/schemas.js";
import { AuditLog } from "./audit/audit-log.js";
import { Guard, maskedName } from "./guard.js";
import { Lanes } from "./lanes.js";
import { scanInSteps } from "./large-messages.js";
import { type Log, logToStderr } from "./log.js";
import type { Listener } from "./mcp/requests.js";
import { LiveConfiguration } from "./options/configuration.js";
import type { Options, Settings } from "./options/resolve.js";
import { DEFAULT_CONNECTION, Pipeline } from "./pipeline.js";
import type { Policy } from "./policy/policy.js";
import { Reporter } from "./report/reporter.js";
import { Scan } from "./scan/scan.js";
import { inTurns } from "./scan/steps.js";
import { openStore } from "./state/open-store.js";
import { RedisStore } from "./state/redis/redis-store.js";
import { Rehearsal } from "./state/redis/rehearsal.js";
import type { Rounds } from "./state/redis/rounds.js";
import { SharedState } from "./state/shared-state.js";
import { ALLOW, type Context, DROP, type Verdict } from "./verdict.js";

export interface Surroundings {
  /** Where `MCPWATCH_*` variables come from. */
  env?: NodeJS.ProcessEnv;
  log?: Log;
  /** Options that variables and the policy file beat, such as `PROXY_DEFAULTS`. */
  defaults?: Options;
  /** An open engine for another server. This one then uses its store, and its memory of the local session. */
  sibling?: Engine;
}

export type OnVerdict = (verdict: Verdict) => void;

const NO_CONTEXT: Context = {};

function bytesOf(message: string | Uint8Array | object): Buffer {
  if (Buffer.isBuffer(message)) return message;
  if (message instanceof Uint8Array) return Buffer.from(message.buffer, message.byteOffset, message.length);
  return Buffer.from(typeof message === "string" ? message : JSON.stringify(message));
}

/** Guards one server: message in, verdict out. Engines with the same store share what their sessions have read. */
export class Engine {
  private readonly configuration: LiveConfiguration;
  private readonly state: SharedState;
  /** Only with Redis, where each judgement is wrapped in a round trip. */
  private readonly rounds: Rounds | undefined;
  /** Only with a central dashboard. */
  private readonly reporter: Reporter | undefined;
  private readonly log: Log;
  private lookedAt = 0;
  private readonly lanes = new Lanes();
  private readonly listeners = new Map<string, Listener>();
  /** Left out for as long as the mode is `off`, which writes nothing. */
  private parts: { guard: Guard; audit: AuditLog; pipeline: Pipeline; rehearsal?: Rehearsal } | undefined;

  /** Throws a `SetupError` for a bad option, a mistake in the policy, or a home or a Redis key that cannot be used. */
  constructor(
    options: Options = {},
    { env = process.env, log = logToStderr, defaults = {}, sibling }: Surroundings = {},
  ) {
    this.configuration = new LiveConfiguration(options, env, defaults, log);
    this.state =
      sibling?.state ?? new SharedState(openStore(this.settings, log), 1000 * this.settings.taintSeconds, log);
    const { store } = this.state;
    const rounds = store instanceof RedisStore ? store.rounds : undefined;
    this.rounds = rounds;
    this.log = rounds ? (line) => void (rounds.hasReported(line) || log(line)) : log;
    const { destination } = this.configuration;
    this.reporter = destination && new Reporter(destination, this.configuration, maskedName(this.settings), log);
    this.currentPipeline();
    this.state.join(this.forgetState);
  }

  get settings(): Readonly<Settings> {
    return this.configuration.current.settings;
  }

  get policy(): Readonly<Policy> {
    return this.configuration.current.policy;
  }

  /**
   * Judges one JSON-RPC message or batch. Give the bytes as they came: a parser may have hidden what is wrong.
   * With Redis, this blocks the thread for the round trip, which `submit` does not.
   */
  check(message: string | Uint8Array | object, context: Context = NO_CONTEXT): Verdict {
    const since = this.reporter ? performance.now() : 0;
    if (this.isOff) return ALLOW;
    const bytes = bytesOf(message);
    const scan = Scan.begin(bytes);
    scan.advance(bytes.length);
    const decide = (): Verdict => this.currentPipeline()?.decide(scan, context) ?? ALLOW;
    const verdict = this.rounds?.judgeNow(() => this.rehearse(scan, context), decide) ?? decide();
    scan.release();
    this.reporter?.noteVerdict(since);
    return verdict;
  }

  /**
   * As `check`, for a program that serves several connections: a message that takes time holds up only its own, on which
   * verdicts keep their order. Returns whether `done` has been called already, as it mostly has.
   */
  submit(bytes: Buffer | Promise<Buffer>, context: Context, done: OnVerdict): boolean {
    const timed = this.reporter?.timed(done) ?? done;
    return this.lanes.run(context.conn ?? DEFAULT_CONNECTION, () =>
      bytes instanceof Promise
        ? bytes.then((whole) => this.judge(whole, context, timed))
        : this.judge(bytes, context, timed),
    );
  }

  /** Judges an HTTP request that has no body, in its connection's order. */
  submitRequest(context: Context & { http: HttpContext }, done: OnVerdict): void {
    const decide = (): Verdict => this.currentPipeline()?.decideRequest(context) ?? ALLOW;
    this.lanes.run(context.conn ?? DEFAULT_CONNECTION, () =>
      this.rounds ? this.rounds.judge(() => this.rehearse(undefined, context), decide).then(done) : void done(decide()),
    );
  }

  /**
   * Waits for a person to answer about a call whose verdict had `holdMs`, and gives the call's last verdict. If the
   * call is cancelled, that is a `block` with no `reply`. Returns false, and does nothing, if no such call is held.
   */
  wait(pending: string, done: OnVerdict): boolean {
    const isHeld = this.parts?.pipeline.asker.wait(pending, ({ bytes, context, refusal }, ending) => {
      // In another mode by now, judging the call again would let a denied one through.
      if (ending === "answered" && !this.isEnforcing && this.state.control.answerTo(pending) === "deny") done(refusal);
      else if (ending !== "answered") done(ending === "cancelled" ? DROP : refusal);
      else this.lanes.run(context.conn ?? DEFAULT_CONNECTION, () => this.judge(bytes, context, done, pending));
    });
    return isHeld ?? false;
  }

  /**
   * Lets the engine send messages of its own on a connection, as a proxy does. Only then can it ask in the client's
   * prompt before MCP 2026-07-28, and time calls out.
   */
  listen(conn: string | undefined, listener: Listener): void {
    this.listeners.set(conn ?? DEFAULT_CONNECTION, listener);
  }

  /** Runs `task` once all that was submitted on a connection has its verdict. */
  inOrder(conn: string | undefined, task: () => void): void {
    this.lanes.run(conn ?? DEFAULT_CONNECTION, () => void task());
  }

  whenIdle(callback: () => void): void {
    this.lanes.whenIdle(callback);
  }

  /**
   * Forgets a connection, and cancels the calls held on it. Given why its server is gone, returns an error for each
   * request that still waits.
   */
  closeConnection(conn = DEFAULT_CONNECTION, reason?: string): Buffer[] {
    const errors = this.parts?.pipeline.close(conn, reason) ?? [];
    this.listeners.delete(conn);
    return errors;
  }

  /** Cancels the calls that wait for a person on a connection, as when its client has left. */
  cancelHeld(conn = DEFAULT_CONNECTION): void {
    this.parts?.pipeline.asker.cancel(conn, "cancelled");
  }

  /** How many of a connection's requests have been passed to the server and not answered. */
  countWaiting(conn = DEFAULT_CONNECTION): number {
    return this.parts?.pipeline.requests.waiting(conn).length ?? 0;
  }

  /** Refuses the calls that are held, writes what is left of the audit, and closes the files. */
  close(): void {
    this.parts?.pipeline.stop();
    this.parts?.audit.close();
    this.state.leave(this.forgetState);
    this.reporter?.close();
  }

  /** Whether a message need not even be scanned. With Redis, only its round trip shows the kill switch. */
  private get isOff(): boolean {
    return this.settings.mode === "off" && !this.rounds && this.currentPipeline() === undefined;
  }

  private get isEnforcing(): boolean {
    this.configuration.refresh(Date.now());
    return this.settings.mode === "enforce" || this.settings.mode === "protect";
  }

  private readonly forgetState = (): void => {
    // The entries that wait are masked by what their sessions know now.
    this.parts?.audit.flush();
    this.parts?.guard.forgetState();
  };

  /** Takes in any change of the policy, the kill switch or the home. Undefined in the mode `off`. */
  private currentPipeline(from?: Direction): Pipeline | undefined {
    const now = Date.now();
    // The kill switch stops only calls, so an answer that follows closely on one can do without another look.
    if (
      from === "server" &&
      this.parts &&
      !this.rounds &&
      now - this.lookedAt < 2 &&
      now >= this.lookedAt &&
      this.settings.mode !== "off"
    )
      return this.parts.pipeline;
    this.lookedAt = now;
    this.configuration.refresh(now);
    const { current } = this.configuration;
    let isKilled: boolean;
    let trouble: unknown = this.rounds?.failure;
    try {
      isKilled = this.state.control.isKilled;
    } catch (error) {
      isKilled = this.state.control.wasKilled;
      trouble = error;
    }
    if (current.isKilled) isKilled = true;
    if (current.settings.mode === "off" && !isKilled) return undefined;
    if (this.parts === undefined) {
      const guard = new Guard(current, this.state);
      const audit = new AuditLog(guard, this.log);
      const pipeline = new Pipeline(guard, audit, this.listeners, this.log);
      this.reporter?.reportRun(audit.run);
      this.parts = { guard, audit, pipeline, rehearsal: this.rounds && new Rehearsal(guard, pipeline, this.rounds) };
    }
    try {
      this.state.lookAtHome();
    } catch (error) {
      trouble ??= error;
    }
    this.parts.guard.follow(current, isKilled, trouble);
    return this.parts.pipeline;
  }

  /** `askedAs` is the event under which a person has been asked about this call. */
  private judge(bytes: Buffer, context: Context, done: OnVerdict, askedAs?: string): Promise<void> | undefined {
    if (this.isOff) return void done(ALLOW);
    const scan = Scan.begin(bytes);
    if (bytes.length > LARGE_BYTES)
      return inTurns(scanInSteps(scan, context.from)).then(() => this.conclude(scan, context, done, askedAs));
    scan.advance(bytes.length);
    return this.conclude(scan, context, done, askedAs);
  }

  private conclude(scan: Scan, context: Context, done: OnVerdict, askedAs?: string): Promise<void> | undefined {
    const decide = (): Verdict | Promise<Verdict> =>
      this.currentPipeline(context.from)?.decideInTime(scan, context, askedAs) ?? ALLOW;
    const verdict = this.rounds?.judge(() => this.rehearse(scan, context, askedAs), decide) ?? decide();
    return verdict instanceof Promise
      ? verdict.then((last) => this.deliver(last, scan, done))
      : this.deliver(verdict, scan, done);
  }

  private deliver(verdict: Verdict, scan: Scan, done: OnVerdict): undefined {
    done(verdict);
    this.parts?.pipeline.recordAllowed();
    scan.release();
  }

  /** Returns whether the message would pass if Redis failed. */
  private rehearse(scan: Scan | undefined, context: Context, askedAs?: string): boolean {
    if (this.currentPipeline() === undefined || this.parts === undefined) return true;
    this.parts.rehearsal?.run(scan, context, askedAs);
    return this.parts.guard.settings.failOpen;
  }
}
