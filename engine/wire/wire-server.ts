import { joinInTurns } from "../../protocol/joining.js";
import { MAX_ENVELOPE_BYTES, PROTOCOL_VERSION } from "../../protocol/limits.js";
import type { Control } from "../../protocol/schemas.js";
import { Engine, type Surroundings } from "../engine.js";
import { SetupError } from "../errors.js";
import { readConfiguration } from "../options/configuration.js";
import { type Options, readOptions } from "../options/resolve.js";
import { inputLimit } from "../rules/input.js";
import { ALLOW, DROP, type Verdict } from "../verdict.js";
import { VERSION } from "../version.js";
import { type Line, parseLine } from "./parse-line.js";

const CLOSING = Buffer.from("}\n");

/** A verdict and not an error, or a client could fail the engine with its headers. */
const OVERLONG_ENVELOPE = {
  verdict: "block",
  rule: inputLimit.id,
  reason: "The request's headers are over the limit of 1 MiB.",
  status: 431,
};

const opening = (id: string | undefined): string => (id === undefined ? "{" : `{"id":${id},`);
const answerLine = (id: string | undefined, answer: object): string =>
  `${opening(id)}${JSON.stringify(answer).slice(1)}\n`;

function verdictLine(id: string | undefined, verdict: Verdict): string | Buffer {
  if (verdict === ALLOW) return `${opening(id)}"verdict":"allow"}\n`;
  const { reply, forward, ...rest } = verdict;
  const line = answerLine(id, rest);
  const raw = reply ?? forward;
  if (raw === undefined) return line;
  return Buffer.concat([Buffer.from(`${line.slice(0, -2)},"${reply ? "reply" : "forward"}":`), raw, CLOSING]);
}

/** The engine's side of the wire protocol: a line in, a line out. */
export class WireServer {
  private engine: Engine | undefined;
  /** Why the last `hello` was refused. Until one is accepted nothing is judged, since the settings are not the caller's. */
  private refusedHello: string | undefined;
  /** What has come after a `hello` that waits for the verdicts before it. */
  private deferred: (() => void)[] | undefined;

  constructor(
    private options: Options,
    private readonly send: (line: string | Buffer) => void,
    private readonly surroundings: Surroundings = {},
  ) {
    // A bad option or policy stops the start. The home is opened later, because `hello` may name another.
    readConfiguration(options, surroundings.env ?? process.env);
  }

  receive(bytes: Buffer): void {
    if (this.deferred) return void this.deferred.push(() => this.receive(bytes));
    const line = parseLine(bytes);
    if (line.form === "control" && line.control.op === "hello") this.greet(line.id, line.control);
    else if (line.form === "error") this.answerInOrder(line.id, { error: line.error });
    else if (this.refusedHello !== undefined)
      this.send(answerLine(line.id, { error: `The last hello was refused. ${this.refusedHello}` }));
    else if (line.form === "overlong") this.answerInOrder(line.id, OVERLONG_ENVELOPE);
    else if (line.form === "control") this.control(line.id, line.control);
    else this.started().submit(line.message, line.head, (verdict) => this.answer(line, verdict));
  }

  /** As `receive`, for a long line. Other connections are served while it is put together. */
  receiveParts(parts: Buffer[]): void {
    const line = parseLine(Buffer.concat(parts, MAX_ENVELOPE_BYTES));
    if (line.form !== "message" || this.refusedHello !== undefined || this.deferred) {
      this.receive(Buffer.concat(parts));
      return;
    }
    const message = Promise.resolve(joinInTurns(parts)).then((whole) => (parseLine(whole) as typeof line).message);
    this.started().submit(message, line.head, (verdict) => this.answer(line, verdict));
  }

  /** Calls back once every line has its answer and the audit is written. */
  end(done: () => void): void {
    if (this.deferred) return void this.deferred.push(() => this.end(done));
    const { engine } = this;
    if (engine === undefined) done();
    engine?.whenIdle(() => {
      engine.close();
      done();
    });
  }

  private started(): Engine {
    this.engine ??= new Engine(this.options, this.surroundings);
    return this.engine;
  }

  /** A line whose connection cannot be read counts as one of the default connection. */
  private answerInOrder(id: string | undefined, answer: object): void {
    if (this.engine) this.engine.inOrder(undefined, () => this.send(answerLine(id, answer)));
    else this.send(answerLine(id, answer));
  }

  private answer(line: Line & { form: "message" }, verdict: Verdict): void {
    // Bytes that are not even JSON were never a bare message.
    const isNoMessage =
      line.isBare &&
      verdict.verdict === "block" &&
      /not valid JSON|not JSON-RPC|batch is empty/.test(verdict.reason ?? "");
    this.send(isNoMessage ? answerLine(line.id, { error: verdict.reason }) : verdictLine(line.id, verdict));
    if (line.head.last && !verdict.holdMs) this.engine?.closeConnection(line.head.conn);
  }

  private control(id: string | undefined, control: Control): void {
    const engine = this.started();
    const sendVerdict = (verdict: Verdict): void => this.send(verdictLine(id, verdict));
    if (control.op === "open") {
      engine.submitRequest(control, sendVerdict);
    } else if (control.op === "wait") {
      // A hold that has ended before its adapter asked was cancelled.
      if (!engine.wait(control.pending, sendVerdict)) sendVerdict(DROP);
    } else if (control.op === "close") {
      engine.inOrder(control.conn, () => {
        engine.closeConnection(control.conn);
        this.send(answerLine(id, { closed: true }));
      });
    }
  }

  /** A `hello` may replace the engine, so it waits until that has answered all that it was given. */
  private greet(id: string | undefined, control: Control & { op: "hello" }): void {
    const deferred = [() => this.send(this.hello(id, control))];
    const resume = (): void => {
      this.deferred = undefined;
      for (const task of deferred) task();
    };
    this.deferred = deferred;
    if (this.engine) this.engine.whenIdle(resume);
    else resume();
  }

  private hello(id: string | undefined, control: Control & { op: "hello" }): string {
    this.refusedHello = undefined;
    try {
      if (control.protocol !== undefined && control.protocol !== PROTOCOL_VERSION)
        throw new SetupError(`This engine speaks protocol ${PROTOCOL_VERSION}, not ${control.protocol}.`);
      const given = readOptions(control.options ?? {});
      if (Object.keys(given).length > 0) {
        const options = { ...this.options, ...given };
        const engine = new Engine(options, this.surroundings);
        this.engine?.close();
        this.engine = engine;
        this.options = options;
      }
      return answerLine(id, {
        protocol: PROTOCOL_VERSION,
        version: VERSION,
        failOpen: this.started().settings.failOpen,
      });
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      this.refusedHello = error.message;
      return answerLine(id, { error: error.message });
    }
  }
}
