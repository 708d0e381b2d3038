import { randomUUID } from "node:crypto";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../../../engine/engine.js";
import { idKey } from "../../../engine/mcp/message.js";
import { MAX_MESSAGE_BYTES } from "../../../protocol/limits.js";
import { LineSplitter } from "../../../protocol/lines.js";
import { divert, Link } from "../link.js";
import { holdBack, readChunks } from "../pipes.js";
import { ServerProcess } from "../server-process.js";
import type { Launch } from "./launches.js";
import { cancellationLine, isBatch, Message, requestLine, strictlyRead } from "./message.js";
import { within } from "./patience.js";

const EXIT_GRACE_MS = 1500;
/** How long the last output of a dead server is waited for, since its children may keep the pipe open. */
const LINGER_MS = 100;
const ANSWER_MS = 60_000;
/** With this much unread by a server the client is slowed down, but the other servers must not wait for long. */
const BACKLOG_BYTES = 8 * 1024 * 1024;
const STALL_MS = 3000;

export interface RunEnds {
  /** The client's side, to slow down. */
  input: Readable;
  /** A message for the client that the engine has passed or written. `source` is the stream that caused it. */
  onMessage(message: Message, source: Readable | undefined): void;
}

/** One run of a server's process, behind its engine. */
export class ServerRun {
  /** Gives the reason, once the process is gone and the engine has answered the calls that waited on it. */
  readonly ended: Promise<string>;
  /** It leaves its input unread. */
  isStalled = false;
  hasExited = false;
  private readonly process: ServerProcess;
  private readonly link: Link;
  private readonly conn = randomUUID();
  /** The client's ids reach the server as they are, so ours are ones that no client has. */
  private readonly idStart = `"hub-${this.conn}-`;
  private lastId = 0;
  private readonly asked = new Map<string, (answer?: Message) => void>();
  /** The requests that have reached the server. It must not answer one that is held, or still on its way. */
  private readonly delivered = new Set<string>();
  private isSlowing = false;
  private unjudgedBytes = 0;

  constructor(
    private readonly engine: Engine,
    { command, env, cwd }: Launch,
    private readonly ends: RunEnds,
  ) {
    this.process = new ServerProcess(command, { env, cwd });
    const { stdin, stdout } = this.process;
    // A server that stops reading is about to exit, and its exit answers what it was sent.
    stdin.on("error", () => {});
    this.link = new Link(
      engine,
      {
        deliver: (to, line, from) =>
          to === "server" ? this.write(line) : this.receive(line, from && (from === "server" ? stdout : ends.input)),
        onDropped: divert,
        isUnread: (side) => (side === "server" ? stdout : ends.input).isPaused(),
      },
      this.conn,
    );
    const lines = new LineSplitter(MAX_MESSAGE_BYTES, (line) => {
      if (!this.link.pass("server", line)) this.link.whenPassed(holdBack(stdout));
    });
    readChunks(
      stdout,
      (chunk) => lines.push(chunk),
      () => {
        lines.end();
        // A server that has closed its stdout can answer nothing more.
        setTimeout(() => this.stop("SIGTERM"), EXIT_GRACE_MS).unref();
      },
    );
    this.ended = this.process.ended.then(({ reason }) => this.finish(reason));
  }

  send(line: Buffer): void {
    if (this.link.pass("client", line)) return;
    // A verdict that takes time, as with a review, must not keep the client from the other servers.
    this.unjudgedBytes += line.length;
    const resume = this.unjudgedBytes > BACKLOG_BYTES ? holdBack(this.ends.input) : undefined;
    this.link.whenPassed(() => {
      this.unjudgedBytes -= line.length;
      resume?.();
    });
  }

  /** Whether answers are still to come, but for those to `standing` requests that stay open. */
  isBusy(standing: number): boolean {
    return this.unjudgedBytes > 0 || this.engine.countWaiting(this.conn) > standing;
  }

  /** Sends a request that the server is to keep open, and returns its id. */
  open(method: string, params: string, onAnswer?: (answer?: Message) => void): string {
    const id = `${this.idStart}${++this.lastId}"`;
    if (onAnswer) this.asked.set(id, onAnswer);
    this.send(requestLine(id, method, params));
    return id;
  }

  /** A request of the hub's own. It gives undefined if the server ends, or takes too long. */
  async ask(method: string, params: string, limitMs = ANSWER_MS): Promise<Message | undefined> {
    if (this.hasExited) return undefined;
    let id = "";
    const answered = new Promise<Message | undefined>((resolve) => {
      id = this.open(method, params, resolve);
    });
    const answer = await within(limitMs, answered);
    if (this.asked.delete(id)) this.send(cancellationLine(id));
    return answer;
  }

  cancelHeld(): void {
    this.link.cancelHeld();
  }

  /** Ends the server as a client would: its stdin first, then signals. Given a signal, it starts with that. */
  async stop(signal?: NodeJS.Signals): Promise<void> {
    if (this.hasExited) return;
    await this.process.noteDescendants();
    if (!signal) {
      this.link.whenPassed(() => this.process.stdin.end());
      await within(EXIT_GRACE_MS, this.process.ended);
    }
    if (!this.hasExited) this.process.stop(signal ?? "SIGTERM");
  }

  private write(line: Buffer): void {
    const { stdin } = this.process;
    if (this.isStalled && stdin.writable && stdin.writableLength > 2 * MAX_MESSAGE_BYTES) {
      // It gets no more calls, so these are answers to what it keeps asking and never reads.
      stdin.destroy();
      this.stop("SIGTERM");
    }
    const isBehind = stdin.writable && !stdin.write(line) && stdin.writableLength >= BACKLOG_BYTES;
    // After the write, so that the server works while the line is read again.
    this.noteDelivered(new Message(line));
    if (isBehind && !this.isSlowing) this.slowClient();
  }

  private noteDelivered(sent: Message): void {
    if (sent.method === "notifications/cancelled") this.delivered.delete(idKey(sent.body.id("requestId") ?? "null"));
    else if (sent.method !== undefined && sent.id !== undefined) this.delivered.add(idKey(sent.id));
  }

  /** Until the server has read its backlog, or has had its time for that. */
  private slowClient(): void {
    const { stdin } = this.process;
    this.isSlowing = true;
    const resume = holdBack(this.ends.input);
    const drained = new Promise<true>((resolve) => {
      const done = (): void => {
        stdin.off("drain", done).off("close", done);
        this.isSlowing = this.isStalled = false;
        resolve(true);
      };
      stdin.on("drain", done).on("close", done);
    });
    within(STALL_MS, drained).then((hasDrained) => {
      this.isStalled = !hasDrained;
      resume();
    });
  }

  private receive(line: Buffer, source: Readable | undefined): void {
    for (const each of isBatch(line) ? (strictlyRead(line) ?? []) : [line]) {
      const message = new Message(each);
      // Only the modes that refuse nothing let such a message come this far.
      if (message.isAmbiguous) continue;
      const key = message.method === undefined && message.id !== undefined ? idKey(message.id) : "";
      if (key && !this.delivered.delete(key) && source === this.process.stdout) continue;
      const onAnswer = this.asked.get(key);
      this.asked.delete(key);
      if (onAnswer) onAnswer(message);
      else this.ends.onMessage(message, source);
    }
  }

  private async finish(reason: string): Promise<string> {
    const { stdout } = this.process;
    this.hasExited = true;
    this.process.signalAll("SIGTERM");
    // Its last output may still be in the pipe, where a slow client can keep it for long.
    for (let waited = 0; stdout.readable && waited < LINGER_MS; waited += stdout.isPaused() ? 0 : 5) await sleep(5);
    this.process.dispose();
    stdout.destroy();
    for (const onAnswer of this.asked.values()) onAnswer();
    this.asked.clear();
    await this.link.close(reason);
    return reason;
  }
}
