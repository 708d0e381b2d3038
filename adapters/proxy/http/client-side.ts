import type { ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { type Body, NO_BYTES } from "../../node/http/bodies.js";
import { MESSAGE_EVENT } from "../../node/http/event-stream.js";
import { EVENT_STREAM } from "../../node/http/response.js";
import { formatEvent } from "../../node/http/sse-splitter.js";
import type { HeaderValues } from "./headers.js";

const FORBIDDEN = 403;
const LINE_ENDS = /[\r\n]+/g;

/** The response to one request of a client. Whatever comes after its end is dropped. */
export class ClientSide {
  /** The proxy has begun it as an event stream, so the server's status and headers can no longer be passed on. */
  isOwnStream = false;
  private isCorked = false;

  constructor(private readonly response: ServerResponse) {}

  get hasBegun(): boolean {
    return this.response.headersSent;
  }

  get isOver(): boolean {
    return this.response.writableEnded || this.response.destroyed;
  }

  /** Answers in the server's place. */
  answer(status: number, json: Buffer = NO_BYTES): void {
    this.whole(status, this.ownHeaders(status, json.length > 0 ? "application/json" : undefined), json);
  }

  explain(status: number, sentence: string): void {
    this.whole(status, this.ownHeaders(status, "text/plain; charset=utf-8"), Buffer.from(`mcpwatch: ${sentence}\n`));
  }

  whole(status: number, headers: HeaderValues, body: Buffer): void {
    if (this.isOver || this.hasBegun) return;
    // The answer to a HEAD keeps the length that the server gave.
    if (status !== 204 && status !== 304 && this.response.req.method !== "HEAD")
      headers["content-length"] = String(body.length);
    this.response.writeHead(status, headers).end(body);
  }

  begin(status: number, headers: HeaderValues): void {
    if (this.isOver || this.hasBegun) return;
    this.response.writeHead(status, headers);
    this.cork();
    this.response.flushHeaders();
  }

  /** Sends a message as an event, on a stream that this begins if need be. */
  send(message: Buffer): void {
    if (this.isOver) return;
    if (!this.hasBegun) {
      this.isOwnStream = true;
      this.begin(200, { ...this.ownHeaders(200, EVENT_STREAM), "cache-control": "no-cache" });
    }
    const oneLine = Buffer.from(message.toString("latin1").replace(LINE_ENDS, " "), "latin1");
    this.write(formatEvent(MESSAGE_EVENT, oneLine));
  }

  /** Passes a body on no faster than the client reads, and says whether it came to its end. */
  relay(body: Body, done: (isWhole: boolean) => void): void {
    if (Buffer.isBuffer(body)) {
      this.write(body);
      done(true);
      return;
    }
    const source = body instanceof Readable ? body : Readable.from(body);
    if (this.isOver) source.destroy();
    this.response.on("drain", () => source.resume()).on("close", () => source.destroy());
    source.on("data", (chunk: Buffer) => this.write(chunk) || source.pause());
    source.on("error", () => {}).on("close", () => done(source.readableEnded));
  }

  end(): void {
    if (!this.isOver) this.response.end();
  }

  /** Ends it so that the client can tell that something is missing. */
  breakOff(): void {
    if (!this.isOver) this.response.socket?.destroySoon();
  }

  private write(bytes: Buffer): boolean {
    if (this.isOver) return true;
    this.cork();
    return this.response.write(bytes);
  }

  /** A head, an event and the end mostly come in one turn of the event loop, and then leave in one system call. */
  private cork(): void {
    // Not the response's own `cork`, after which Node 22 loses a `drain`, and puts the end before the last chunks.
    const { socket } = this.response;
    if (this.isCorked || socket === null) return;
    this.isCorked = true;
    socket.cork();
    setImmediate(() => {
      this.isCorked = false;
      if (!this.isOver) socket.uncork();
    });
  }

  /** A page that has passed the check of its origin must be able to read why its call was refused. */
  private ownHeaders(status: number, type: string | undefined): HeaderValues {
    const { origin } = this.response.req.headers;
    const headers: HeaderValues = type ? { "content-type": type } : {};
    if (origin && status !== FORBIDDEN) headers["access-control-allow-origin"] = origin;
    return headers;
  }
}
