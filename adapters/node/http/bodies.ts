import { joinInTurns } from "../../../protocol/joining.js";
import { MAX_MESSAGE_BYTES } from "../../../protocol/limits.js";

export type Body = Buffer | AsyncIterable<Uint8Array>;

export const NO_BYTES: Buffer = Buffer.alloc(0);

const LEADING = new Set(Buffer.from("\uFEFF \t\r\n"));
const OPENING = new Set<number | undefined>(Buffer.from("{["));

export const startsLikeJson = (bytes: Buffer): boolean => OPENING.has(bytes.find((byte) => !LEADING.has(byte)));

/** Whether it has the key of a call, or an escape that could spell part of it. */
export const mayBeCall = (bytes: Buffer): boolean =>
  ['"method"', "\\u006", "\\u007"].some((text) => bytes.includes(text));

/** Reads a body until it ends or passes the limit. `start` is for the engine, and `whole` is all of it, to pass on. */
export async function gather(source: AsyncIterable<Uint8Array>): Promise<{ start: Buffer; whole: Body }> {
  const chunks = source[Symbol.asyncIterator]();
  const parts: Uint8Array[] = [];
  for (let size = 0; size <= MAX_MESSAGE_BYTES; ) {
    const { done, value } = await chunks.next();
    if (done) {
      const whole = await joinInTurns(parts);
      return { start: whole, whole };
    }
    parts.push(value);
    size += value.length;
  }
  const start = await joinInTurns(parts);
  async function* whole() {
    yield start;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  return { start, whole: whole() };
}

/** What a body parser made, as the bytes that mean the same to the app. */
export function bytesOfParsed(parsed: unknown): Buffer {
  if (parsed === undefined) {
    throw new Error("Its body was read before mcpwatch saw it. Put mcpwatch ahead of whatever reads it.");
  }
  if (Buffer.isBuffer(parsed)) return parsed;
  return Buffer.from(typeof parsed === "string" ? parsed : JSON.stringify(parsed));
}

/** `bytes` as the parser that made `parsed` would have left them. */
export function parsedLike(parsed: unknown, bytes: Buffer): unknown {
  if (Buffer.isBuffer(parsed)) return bytes;
  return typeof parsed === "string" ? bytes.toString() : JSON.parse(bytes.toString());
}
