import { Transform, type TransformCallback } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { joinInTurns } from "../../../protocol/joining.js";
import { MAX_ENVELOPE_BYTES, MAX_MESSAGE_BYTES } from "../../../protocol/limits.js";
import { passesOriginal } from "../checker.js";
import { startsLikeJson } from "./bodies.js";
import type { Exchange } from "./exchange.js";
import { formatEvent, type SseEvent, type SsePiece, SseSplitter } from "./sse-splitter.js";

export const MESSAGE_EVENT = [Buffer.from("event: message")];

interface Sink {
  push(bytes: Buffer): unknown;
  readonly destroyed?: boolean;
  readonly writableEnded?: boolean;
}

/** Passes on an SSE response event by event, each as soon as it has its verdict. */
export class CheckedEvents extends Transform {
  private readonly events: EventCheck;

  constructor(exchange: Exchange) {
    super();
    this.events = new EventCheck(exchange, this);
  }

  override _transform(chunk: Buffer, _encoding: BufferEncoding, done: TransformCallback): void {
    this.events.push(chunk).then(() => done(), done);
  }

  override _flush(done: TransformCallback): void {
    this.events.end().then(() => done(), done);
  }
}

/** The same for a response that is there whole. */
export async function checkEvents(exchange: Exchange, whole: Buffer): Promise<Buffer> {
  const passed: Buffer[] = [];
  const events = new EventCheck(exchange, passed);
  await events.push(whole);
  await events.end();
  return joinInTurns(passed);
}

class EventCheck {
  private readonly splitter = new SseSplitter(MAX_MESSAGE_BYTES + MAX_ENVELOPE_BYTES);
  private lastPassed = false;

  constructor(
    private readonly exchange: Exchange,
    private readonly sink: Sink,
  ) {}

  push(chunk: Buffer): Promise<void> {
    return this.relay(this.splitter.push(chunk));
  }

  end(): Promise<void> {
    return this.relay(this.exchange.isCutOff ? [] : this.splitter.end());
  }

  private async relay(pieces: Iterable<SsePiece>): Promise<void> {
    for (const piece of pieces) {
      if (this.sink.destroyed) return;
      if (piece.kind === "event") this.lastPassed = await this.passes(piece);
      if (piece.kind === "pause") await nextTurn();
      else if (piece.kind === "filler" || this.lastPassed) this.sink.push(piece.raw);
      if (piece.kind === "event") this.exchange.request.onEvent?.(piece);
    }
  }

  private async passes({ raw, name, data, otherLines, cut }: SseEvent): Promise<boolean> {
    const { exchange, sink } = this;
    if (!cut && data.length === 0) return true;
    if (!cut && name === "endpoint" && !startsLikeJson(data)) {
      const announced = data.toString();
      const location = exchange.request.relocate?.(announced) ?? announced;
      exchange.announce(location, (message) => {
        if (!sink.writableEnded) sink.push(formatEvent(MESSAGE_EVENT, message));
      });
      if (location !== announced) sink.push(formatEvent(otherLines, Buffer.from(location)));
      return location === announced;
    }
    // The engine must see that a cut event is too long, even one that is mostly padding.
    const message = cut && data.length <= MAX_MESSAGE_BYTES ? raw : data;
    const verdict = await exchange.checkOutput(message, false);
    if (verdict.forward) sink.push(formatEvent(cut ? MESSAGE_EVENT : otherLines, verdict.forward));
    return passesOriginal(verdict);
  }
}
