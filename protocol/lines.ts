import { LARGE_BYTES } from "./limits.js";

const LF = 10;
/** Enough of an overlong line's end to hold the `id` that some SDKs write last. */
const TAIL_BYTES = 1024;

/**
 * Splits a byte stream at LF, copying each byte at most once. A line keeps its LF.
 * Of a line over `limit`, only the start and the last bytes are kept: it is still over the limit, and so refused.
 */
export class LineSplitter {
  private parts: Buffer[] = [];
  private size = 0;
  private tail: Buffer | undefined;

  constructor(
    private readonly limit: number,
    private readonly onLine: (line: Buffer) => void,
    /** For a reader that cannot wait while a long line is copied. */
    private readonly onLongLine = (parts: Buffer[]): void => onLine(Buffer.concat(parts)),
  ) {}

  push(chunk: Buffer): void {
    let start = 0;
    while (start < chunk.length) {
      const end = chunk.indexOf(LF, start) + 1;
      const whole = start === 0 && (end === 0 || end === chunk.length);
      const part = whole ? chunk : chunk.subarray(start, end || chunk.length);
      if (end > 0 && this.size === 0) {
        this.onLine(part);
      } else {
        this.keep(part);
        if (end === 0) return;
        this.end();
      }
      start = end;
    }
  }

  /** Hands over what is left: a last line needs no LF. */
  end(): void {
    if (this.size === 0) return;
    const { parts, size, tail } = this;
    if (tail) parts.push(tail);
    this.parts = [];
    this.size = 0;
    this.tail = undefined;
    if (size > LARGE_BYTES) this.onLongLine(parts);
    else this.onLine(Buffer.concat(parts));
  }

  private keep(part: Buffer): void {
    if (this.size > this.limit) {
      this.tail = Buffer.concat([this.tail ?? Buffer.alloc(0), part.subarray(-TAIL_BYTES)]).subarray(-TAIL_BYTES);
    } else {
      this.parts.push(part);
      this.size += part.length;
    }
  }
}
