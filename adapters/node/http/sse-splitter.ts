import { joining } from "../../../protocol/joining.js";
import { NO_BYTES } from "./bodies.js";

const LF = 10;
const CR = 13;
const SPACE = 32;
const COLON = 58;
const NEWLINE = Buffer.from("\n");
/** A byte order mark, and one that was garbled by way of Latin-1, which the TypeScript SDK also skips. */
const MARKS = [Buffer.from("\uFEFF"), Buffer.from("\u00EF\u00BB\u00BF")];

export interface SseEvent {
  kind: "event";
  raw: Buffer;
  name: string;
  id: string | undefined;
  data: Buffer;
  /** Its lines other than `data`, without their ends. */
  otherLines: Buffer[];
  /** It passed the limit, and the rest of it follows as overflow. */
  cut: boolean;
}

/**
 * The pieces' `raw` bytes, joined, are the stream. Filler is a comment between events, or the LF of a split CRLF.
 * A pause is empty, and comes while a large event is being put together.
 */
export type SsePiece = SseEvent | { kind: "filler" | "overflow" | "pause"; raw: Buffer };

const PAUSE: SsePiece = { kind: "pause", raw: NO_BYTES };

/** Splits server-sent events and, unlike a client's parser, keeps their bytes, so that they can pass unchanged. */
export class SseSplitter {
  private parts: Buffer[] = [];
  private size = 0;
  private inLine = false;
  private afterCr = false;
  private overflowing = false;

  constructor(private readonly limit: number) {}

  *push(chunk: Buffer): Generator<SsePiece> {
    let start = 0;
    if (this.afterCr && chunk[0] === LF) {
      start = 1;
      if (this.isInEvent) yield* this.keep(NEWLINE);
      else yield { kind: "filler", raw: NEWLINE };
    }
    if (chunk.length > 0) this.afterCr = chunk[chunk.length - 1] === CR;
    // An event's lines are kept together, so one that comes in one chunk is never copied.
    let kept = start;
    for (const [end, next] of lineEnds(chunk, start)) {
      const blank = end === start && !this.inLine;
      this.inLine = end === next;
      // A keep-alive comment may come without a blank line after it.
      if (kept === start && !this.isInEvent && !this.inLine && chunk[start] === COLON) {
        yield { kind: "filler", raw: chunk.subarray(start, next) };
        kept = next;
      } else if (blank || next === chunk.length) {
        yield* this.keep(chunk.subarray(kept, next));
        kept = next;
      }
      if (blank) yield* this.end();
      start = next;
    }
  }

  /** Hands over the open event. Some clients accept one that the end of the stream cuts short. */
  *end(): Generator<SsePiece> {
    if (this.size > 0) yield* this.takeEvent(false);
    this.overflowing = false;
  }

  private get isInEvent(): boolean {
    return this.size > 0 || this.overflowing;
  }

  private *keep(raw: Buffer): Generator<SsePiece> {
    if (this.overflowing) {
      yield { kind: "overflow", raw };
      return;
    }
    this.parts.push(raw);
    this.size += raw.length;
    this.overflowing = this.size > this.limit;
    if (this.overflowing) yield* this.takeEvent(true);
  }

  private *takeEvent(cut: boolean): Generator<SsePiece> {
    const { parts } = this;
    this.parts = [];
    this.size = 0;
    yield readEvent(yield* joining(parts, PAUSE), cut);
  }
}

function readEvent(raw: Buffer, cut: boolean): SseEvent {
  const data: Buffer[] = [];
  const otherLines: Buffer[] = [];
  let name = "";
  let id: string | undefined;
  // Any event starts the client's stream once those before it are withheld.
  let start = 0;
  for (const mark of MARKS) if (mark.equals(raw.subarray(start, start + mark.length))) start += mark.length;
  const hasMarkedData = start > 0 && raw.toString("latin1", start, start + 4) === "data";
  for (const [end, next] of lineEnds(raw, start)) {
    const line = raw.subarray(start, end);
    const value = valueIn(line, "data");
    if (value) data.push(NEWLINE, value);
    else if (line.length > 0) otherLines.push(line);
    name = valueIn(line, "event")?.toString() ?? name;
    id = valueIn(line, "id")?.toString() ?? id;
    start = next;
  }
  return {
    kind: "event",
    raw,
    // A client that skips no mark reads only the later lines, so no name may excuse them from the check.
    name: hasMarkedData && data.length > 2 ? "" : name,
    id,
    data: data.length === 2 ? data[1] : Buffer.concat(data.slice(1)),
    otherLines,
    cut,
  };
}

/** Where each line's text ends and the next line starts. The two are equal for a last line that has no end. */
function* lineEnds(bytes: Buffer, from: number): Generator<[end: number, next: number]> {
  const find = (byte: number, start: number) => {
    const at = bytes.indexOf(byte, start);
    return at < 0 ? bytes.length : at;
  };
  // Each search is reused until it is passed, or a stream without CR would be searched to its end for every line.
  let lf = -1;
  let cr = -1;
  for (let start = from; start < bytes.length; ) {
    if (lf < start) lf = find(LF, start);
    if (cr < start) cr = find(CR, start);
    const end = Math.min(lf, cr);
    start = Math.min(end + (lf === cr + 1 ? 2 : 1), bytes.length);
    yield [end, start];
  }
}

function valueIn(line: Buffer, field: string): Buffer | undefined {
  const colon = field.length;
  for (let at = 0; at < colon; at++) if (line[at] !== field.charCodeAt(at)) return undefined;
  if (line.length > colon && line[colon] !== COLON) return undefined;
  return line.subarray(line[colon + 1] === SPACE ? colon + 2 : colon + 1);
}

/** An event with these lines and this message, which comes from the engine and so has no LF. */
export function formatEvent(lines: Buffer[], message: Buffer): Buffer {
  return Buffer.concat([...lines.flatMap((line) => [line, NEWLINE]), Buffer.from("data: "), message, NEWLINE, NEWLINE]);
}
