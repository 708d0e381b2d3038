import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { Engine } from "../../../engine/engine.js";
import { SetupError } from "../../../engine/errors.js";
import { type Log, logToStderr } from "../../../engine/log.js";
import { INVALID_REQUEST } from "../../../engine/mcp/replies.js";
import { LiveConfiguration, policyPath } from "../../../engine/options/configuration.js";
import { type Options, PROXY_DEFAULTS } from "../../../engine/options/resolve.js";
import { firstByte } from "../../../engine/scan/skim.js";
import { MAX_MESSAGE_BYTES } from "../../../protocol/limits.js";
import { LineSplitter } from "../../../protocol/lines.js";
import { LineWriter, readChunks } from "../pipes.js";
import { Batch, type Call, Calls, type ToClient } from "./calls.js";
import { CHANGING_LISTS, Changes } from "./changes.js";
import { fromServer } from "./from-server.js";
import { LIST_MS, Lists } from "./lists.js";
import { asLine, errorLine, isBatch, Message, strictlyRead } from "./message.js";
import { Questions } from "./questions.js";
import { Resources } from "./resources.js";
import { Roster } from "./roster.js";
import { Router } from "./router.js";

const POLICY_LOOK_MS = 250;
/** After the client has left, how long the servers have for each answer that they still owe. */
const ANSWER_GRACE_MS = LIST_MS + 1000;
const UNREADABLE = "The message is not JSON-RPC with one meaning, so there is no telling which server it is for.";

/** What the two directions share. */
export interface Parts {
  readonly input: Readable;
  readonly toClient: ToClient;
  readonly roster: Roster;
  readonly calls: Calls;
  readonly questions: Questions;
  readonly lists: Lists;
  readonly resources: Resources;
  readonly changes: Changes;
  /** Answers a line that reaches no server: as the engine would if it objects, and otherwise with this error. */
  refuse(line: Buffer, call?: Call, code?: number, reason?: string): void;
}

/** Each engine reads the policy for itself, and one line about a mistake in it is enough. */
function withoutRepeats(log: Log): Log {
  let last = "";
  return (message) => {
    if (message !== last) log(message);
    last = message;
  };
}

/** Offers the policy's servers to one stdio client as one server. Each stands behind an engine of its own. */
export class Hub implements Parts {
  /** Settles when every server has ended and every request has its answer. */
  readonly ended: Promise<void>;
  readonly toClient: ToClient = (line, source = this.input) => this.writer.write(line, source);
  readonly calls = new Calls(this.toClient);
  readonly questions = new Questions(this.toClient);
  readonly roster: Roster;
  readonly lists: Lists;
  readonly resources: Resources;
  readonly changes: Changes;
  private readonly router: Router;
  private readonly writer: LineWriter;
  /** Judges what reaches no server. */
  private readonly engine: Engine;
  private readonly policyTimer: NodeJS.Timeout;
  private onEnded: () => void = () => {};
  private isLeaving = false;

  /** Throws a `SetupError` for a mistake in the options or the policy, before any server starts. */
  constructor(
    options: Options,
    env: NodeJS.ProcessEnv,
    readonly input: Readable,
    output: Writable,
  ) {
    const log = withoutRepeats(logToStderr);
    const defaults = { ...PROXY_DEFAULTS, name: "mcpwatch" };
    const configuration = new LiveConfiguration(options, env, defaults, log);
    const { settings, policy } = configuration.current;
    if (Object.keys(policy.servers).length === 0)
      throw new SetupError(
        `There are no servers to start. List them under "servers:" in ${policyPath(settings)}, which "mcpwatch init" writes.`,
      );
    const engineWith = (more: Options, sibling?: Engine): Engine =>
      new Engine({ ...options, ...more }, { env, log, defaults, sibling });
    this.engine = engineWith({
      hold: "never",
      askClient: false,
      keepBodiesHours: 0,
      maxCallsPerMinute: 0,
      maxScore: 0,
    });
    this.writer = new LineWriter(output, () => this.leave());
    this.roster = new Roster(policy, env, (name) => engineWith({ name }, this.engine), {
      input,
      log,
      onMessage: (member, message, source) => fromServer(this, member, message, source),
      onDown: (member, reason) => {
        this.calls.fail(member, reason);
        this.questions.withdrawAll(member);
      },
      onChange: () => {
        if (!this.isLeaving) for (const list of CHANGING_LISTS) this.changes.listChanged(list);
      },
    });
    this.lists = new Lists(({ capability }) => this.changes.listChanged(capability), log);
    this.resources = new Resources(this.roster, this.lists);
    this.changes = new Changes(this.roster, this.resources, this.calls, this.toClient);
    this.router = new Router(this, settings.name);
    this.policyTimer = setInterval(() => {
      configuration.refresh(Date.now());
      this.roster.follow(configuration.current.policy);
    }, POLICY_LOOK_MS);
    this.ended = new Promise((resolve) => {
      this.onEnded = resolve;
    });
    const lines = new LineSplitter(MAX_MESSAGE_BYTES, (line) => this.receive(line));
    readChunks(
      input,
      (chunk) => lines.push(chunk),
      () => {
        lines.end();
        this.leave();
      },
    );
  }

  /** Ends the servers, at once if it is given a signal for them. */
  async stop(signal?: NodeJS.Signals): Promise<void> {
    this.isLeaving = true;
    clearInterval(this.policyTimer);
    // A client that reads no more must not keep a signal from ending us.
    if (signal) setTimeout(this.onEnded, ANSWER_GRACE_MS);
    await this.roster.stop(signal);
    this.calls.fail(undefined, "The guard is shutting down.");
    this.writer.whenFlushed(this.onEnded);
  }

  /** Writes what is left of the audit. */
  close(): void {
    this.engine.close();
  }

  refuse(line: Buffer, call?: Call, code?: number, reason?: string): void {
    const answer = this.refusalOf(line, call?.id, code, reason);
    if (call) this.calls.settle(call, answer);
    else this.toClient(answer);
  }

  private refusalOf(line: Buffer, id?: string, code = INVALID_REQUEST, reason = UNREADABLE): Buffer {
    const { reply, pending } = this.engine.check(line, { from: "client" });
    this.engine.closeConnection();
    // No person's yes could make it run.
    return reply && !pending ? asLine(reply) : errorLine(id ?? new Message(line).id ?? "null", code, reason);
  }

  private receive(line: Buffer): void {
    if (firstByte(line) === 0 && line.toString().trim() === "") return;
    // The middle of an overlong line is missing, and taking out a prefix must not bring it under the limit.
    const isOverlong = line.length - (line.at(-1) === 10 ? 1 : 0) > MAX_MESSAGE_BYTES;
    if (!isOverlong && !isBatch(line)) {
      this.take(new Message(line), undefined);
      return;
    }
    const members = strictlyRead(line);
    if (members === undefined) this.refuse(line);
    const batch = new Batch(this.toClient);
    for (const member of members ?? []) this.take(new Message(member), batch);
    batch.settle();
  }

  private take(message: Message, batch: Batch | undefined): void {
    const { id, method, envelope, line } = message;
    const isResponse = !envelope.has("method") && (envelope.has("result") || envelope.has("error"));
    const reject = (error: Buffer): void => (batch ? batch.add(error) : this.toClient(error));
    // The engine of the server that asked judges an answer, and tells that server if it cannot be read.
    if (isResponse) this.questions.answer(message);
    else if (message.isAmbiguous || method === undefined || (id === undefined && envelope.has("id")))
      reject(this.refusalOf(line));
    else if (id === undefined) this.takeNotification(message, method);
    else if (this.calls.find(id)) reject(errorLine(id, INVALID_REQUEST, "A request with this id is still open."));
    else this.router.route(this.calls.add(id, method, batch), message);
  }

  private takeNotification(notice: Message, method: string): void {
    if (!strictlyRead(notice.line)) this.refuse(notice.line);
    else if (method === "notifications/initialized") this.router.confirm();
    else if (method === "notifications/cancelled") this.cancel(notice);
    else if (method === "notifications/progress") this.questions.reportProgress(notice);
    else if (method.startsWith("notifications/tasks")) this.questions.reportTask(notice);
    // A call without an id is for one server at most, and nobody waits on it.
    else if (method.startsWith("notifications/"))
      for (const member of this.roster.all) if (!member.obstacle) member.send(notice.edited([]));
  }

  private cancel(notice: Message): void {
    const call = this.calls.find(notice.body.id("requestId"));
    if (call === undefined) return;
    this.calls.settle(call);
    this.changes.forget(call);
    call.member?.send(notice.edited([]));
  }

  private async leave(): Promise<void> {
    if (this.isLeaving) return;
    this.isLeaving = true;
    for (const member of this.roster.all) member.cancelHeld();
    if (this.calls.owed > 0) await this.router.greeted;
    for (let owed = this.calls.owed, quietMs = 0; owed > 0 && quietMs < ANSWER_GRACE_MS; quietMs += 10) {
      await sleep(10);
      if (owed !== this.calls.owed || this.writer.isLagging) quietMs = 0;
      owed = this.calls.owed;
    }
    await this.stop();
  }
}
