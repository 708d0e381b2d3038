import { Readable } from "node:stream";
import type { Dispatcher } from "undici";
import { codeOf } from "../../../engine/errors.js";
import { library } from "../../../engine/libraries.js";
import type { HeaderPairs } from "../../node/http/headers.js";
import type { ServerUrl } from "./addresses.js";
import { AnswerHeaders, forServer, type HeaderValues, valueOfHeader } from "./headers.js";

const ABORTED = new Error("The answer is no longer wanted.");
const BUFFERED_BYTES = 256 * 1024;

export interface UpstreamRequest {
  method: string;
  /** As the client wrote it. */
  target: string;
  headers: HeaderPairs;
  body: Buffer | Readable;
  /** It goes to where a stream of the older transport takes its posts. */
  isAnnounced: boolean;
}

export interface Answer {
  status: number;
  headers: AnswerHeaders;
  /** Most answers come whole at once. They then need no stream, which costs as much as a small one's scan. */
  body: Buffer | Readable;
}

export interface CallHooks {
  onAnswer(answer: Answer): void;
  /** If there is an answer, its body then ends with what has come. `cause` is a code, which holds no URL or header. */
  onFailure(cause: string, stage: { isSent: boolean; hasAnswer: boolean }): void;
}

/** The one server that the proxy talks to. No redirect is followed. */
export class Upstream {
  private readonly pool: Dispatcher;

  constructor(readonly url: ServerUrl) {
    // A stream may be quiet for hours, and it is the engine that times calls out.
    this.pool = new (library("undici").Pool)(url.origin, { headersTimeout: 0, bodyTimeout: 0 });
  }

  send({ method, target, headers, body, isAnnounced }: UpstreamRequest, hooks: CallHooks): UpstreamCall {
    const passed = forServer(headers, this.url.origin);
    const authorization = this.url.authorizationFor(target, isAnnounced);
    if (authorization && !valueOfHeader(headers, "authorization")) passed.push("authorization", authorization);
    const call = new UpstreamCall(hooks);
    const isEmpty = Buffer.isBuffer(body) && body.length === 0;
    this.pool.dispatch(
      { method, path: this.url.targetFor(target), headers: passed, body: isEmpty ? null : body },
      call,
    );
    return call;
  }
}

export class UpstreamCall implements Dispatcher.DispatchHandler {
  private controller: Dispatcher.DispatchController | undefined;
  private body: Readable | undefined;
  private hasAnswer = false;
  private early: Buffer[] = [];
  private isWhole = false;
  private isOver = false;

  constructor(private readonly hooks: CallHooks) {}

  abort(): void {
    if (this.isOver) return;
    this.isOver = true;
    this.controller?.abort(ABORTED);
    this.body?.destroy();
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.isOver) controller.abort(ABORTED);
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: HeaderValues): void {
    if (status < 200) return;
    this.hasAnswer = true;
    const handOver = (): void => {
      const body = this.isWhole ? this.whole() : this.stream(controller);
      this.early = [];
      this.hooks.onAnswer({ status, headers: new AnswerHeaders(headers), body });
    };
    // The rest of it is often in the socket already, and is then read in this turn of the event loop.
    queueMicrotask(() => (this.isWhole ? handOver() : setImmediate(handOver)));
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.body === undefined) this.early.push(chunk);
    else if (!this.body.push(chunk)) controller.pause();
  }

  onResponseEnd(): void {
    this.isWhole = true;
    this.isOver = true;
    this.body?.push(null);
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    if (this.isOver) return;
    this.isOver = true;
    this.hooks.onFailure(codeOf(error) ?? error.name, {
      isSent: this.controller !== undefined,
      hasAnswer: this.hasAnswer,
    });
    this.body?.push(null);
  }

  private whole(): Buffer {
    return this.early.length === 1 ? this.early[0] : Buffer.concat(this.early);
  }

  private stream(controller: Dispatcher.DispatchController): Readable {
    this.body = new Readable({
      highWaterMark: BUFFERED_BYTES,
      read: () => controller.resume(),
      destroy: (error, done) => {
        this.abort();
        done(error);
      },
    });
    for (const chunk of this.early) this.body.push(chunk);
    if (this.isOver) this.body.push(null);
    return this.body;
  }
}
