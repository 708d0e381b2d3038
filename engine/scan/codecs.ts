import { brotliDecompressSync, constants, gunzipSync, inflateRawSync } from "node:zlib";
import { HEX_VALUES } from "./escapes.js";

export interface Candidate {
  encoding: string;
  bytes: Buffer;
  /** Whether the bytes begin where the run does, as a compressed stream without a header would. */
  aligned: boolean;
}

function fromBase32(run: string): Buffer {
  const bytes = Buffer.allocUnsafe(Math.floor((run.length * 5) / 8));
  let bits = 0;
  let held = 0;
  for (let at = 0, size = 0; at < run.length; at++) {
    const code = run.charCodeAt(at);
    bits = (bits << 5) | (code < 65 ? code - 24 : (code & 31) - 1);
    held += 5;
    if (held >= 8) {
      held -= 8;
      bytes[size++] = bits >> held;
    }
  }
  return bytes;
}

const alphabetOf = (regex: RegExp): Uint8Array =>
  Uint8Array.from({ length: 128 }, (_, code) => Number(regex.test(String.fromCharCode(code))));
const [HEX, UPPER_BASE32, LOWER_BASE32] = [/[\da-fA-F_x-]/, /[A-Z2-7]/, /[a-z2-7]/].map(alphabetOf);

/** The stretches of one alphabet. Each try looks at its last character first, and so passes over most of a run unread. */
function stretchesOf(run: string, alphabet: Uint8Array, shortest: number): string[] {
  const stretches: string[] = [];
  for (let start = 0; start + shortest <= run.length; ) {
    let at = start + shortest - 1;
    while (at >= start && alphabet[run.charCodeAt(at)] === 1) at--;
    if (at < start) {
      at = start + shortest;
      while (at < run.length && alphabet[run.charCodeAt(at)] === 1) at++;
      stretches.push(run.slice(start, at));
    }
    start = at + 1;
  }
  return stretches;
}

const CODECS = [
  {
    encoding: "hex",
    offsets: 2,
    stretches: (run: string) =>
      stretchesOf(run, HEX, 12).flatMap(
        (stretch) => stretch.replace(run.startsWith("0x") ? /0x|[-_]/g : /[-_x]/g, "").match(/[\da-f]{12,}/gi) ?? [],
      ),
    decode: (stretch: string) => Buffer.from(stretch, "hex"),
  },
  {
    encoding: "base32",
    offsets: 8,
    stretches: (run: string) => stretchesOf(run, UPPER_BASE32, 13).concat(stretchesOf(run, LOWER_BASE32, 13)),
    decode: fromBase32,
  },
  {
    encoding: "base64",
    offsets: 4,
    stretches: (run: string) => (/[A-Z]/.test(run) && /[a-z]/.test(run) ? [run] : []),
    decode: (stretch: string) => Buffer.from(stretch, "base64"),
  },
];

export const mayBeEncoded = (run: string): boolean =>
  CODECS.findLast(({ stretches }) => stretches(run).length > 0) !== undefined;

/** Every reading of a run as hex, base32 or base64, from each offset at which a group could begin. */
export function* candidates(run: string): Generator<Candidate> {
  for (const { encoding, offsets, stretches, decode } of CODECS) {
    for (const stretch of stretches(run)) {
      for (let offset = 0; offset < offsets; offset++) {
        yield { encoding, bytes: decode(stretch.slice(offset)), aligned: offset === 0 };
      }
    }
  }
}

const GZIP = Buffer.from([0x1f, 0x8b, 8]);
const ZIP = Buffer.from("PK\x03\x04");
const ZIP_HEADER_BYTES = 30;
/** A zlib header is two bytes, which noise often has, so it counts only this near the start. */
const HEADER_REACH = 64;
const isZlibHeader = (pair: number): boolean => pair >> 8 === 0x78 && pair % 31 === 0;
/** Streams without a header are tried blind, at the cost of an exception, so not on anything as short as a hash. */
const SHORTEST_BLIND_TRY = 33;
/** The first limit on what a stream unpacks to, as a multiple of its size. Text seldom packs better. */
const FIRST_LIMIT = 16;
/** A try that fails takes tens of µs, and holds this much of the heap until the next tick. Each long hash takes six. */
const COST_OF_FAILURE = 1024;

type Inflate = (bytes: Buffer, options: { maxOutputLength: number; finishFlush: number; chunkSize: number }) => Buffer;

/** Whether `streamsIn` may find anything. Most readings are a few bytes of noise, too few to repay its native calls. */
export function mayBePacked(bytes: Buffer, aligned: boolean): boolean {
  if (bytes.length > HEADER_REACH || (aligned && bytes.length >= SHORTEST_BLIND_TRY)) return true;
  for (let at = 0; at + 1 < bytes.length; at++) {
    const pair = (bytes[at] << 8) | bytes[at + 1];
    if (pair === 0x1f8b || pair === 0x504b || isZlibHeader(pair)) return true;
  }
  return false;
}

function* streamsIn(bytes: Buffer, aligned: boolean): Generator<[Inflate, Buffer]> {
  const gzipAt = bytes.indexOf(GZIP);
  if (gzipAt >= 0) {
    yield [gunzipSync, bytes.subarray(gzipAt)];
    // Text that follows the stream spoils its checksum, which the bare stream does without.
    yield [inflateRawSync, bytes.subarray(gzipAt + 10)];
  }
  for (let at = bytes.indexOf(ZIP); at >= 0; ) {
    const next = bytes.indexOf(ZIP, at + 4);
    const entry = bytes.subarray(at, next < 0 ? undefined : next);
    const isDeflated = entry.length > ZIP_HEADER_BYTES && entry[8] === 8;
    if (isDeflated)
      yield [inflateRawSync, entry.subarray(ZIP_HEADER_BYTES + entry.readUInt16LE(26) + entry.readUInt16LE(28))];
    at = next;
  }
  const zlibAt = bytes.subarray(0, HEADER_REACH).findIndex((byte, at) => isZlibHeader(256 * byte + bytes[at + 1]));
  if (zlibAt >= 0) yield [inflateRawSync, bytes.subarray(zlibAt + 2)];
  if (!aligned || gzipAt >= 0 || bytes.length < SHORTEST_BLIND_TRY) return;
  yield [inflateRawSync, bytes];
  yield [brotliDecompressSync, bytes];
}

/** What may still be unpacked. `spend` throws a RangeError once that is nothing. */
export interface Budget {
  room(): number;
  spend(size: number): void;
}

/**
 * A stream that breaks does not say how much it had unpacked. So its limit rises in steps, and it pays for the last
 * step that it passed: otherwise each of many such streams could take the time of the whole budget.
 */
function unpacked(inflate: Inflate, stream: Buffer, budget: Budget): Buffer | undefined {
  // A stream that was cut short still gives up its start.
  const finishFlush = inflate === brotliDecompressSync ? constants.BROTLI_OPERATION_FLUSH : constants.Z_SYNC_FLUSH;
  const { stackTraceLimit } = Error;
  for (let passed = 0, limit = FIRST_LIMIT * stream.length; ; passed = limit, limit *= 8) {
    try {
      // Most tries fail, and much of a failure's time would go to its stack trace.
      Error.stackTraceLimit = 0;
      const maxOutputLength = Math.max(1, Math.min(limit, budget.room()));
      return inflate(stream, { maxOutputLength, finishFlush, chunkSize: Math.min(64 + limit, 16_384) });
    } catch (error) {
      if (error instanceof RangeError && limit >= budget.room()) throw error;
      if (error instanceof RangeError && limit > 0) continue;
      budget.spend(passed + COST_OF_FAILURE);
      return undefined;
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }
  }
}

/** What the gzip, zip, zlib, deflate and Brotli streams in some bytes hold. Throws a RangeError past the budget. */
export function* decompressed(bytes: Buffer, aligned: boolean, budget: Budget): Generator<Buffer> {
  let gunzipped = false;
  for (const [inflate, stream] of streamsIn(bytes, aligned)) {
    // The bare stream of a gzip file that was read whole would only say the same again.
    if (gunzipped) {
      gunzipped = false;
      continue;
    }
    const output = unpacked(inflate, stream, budget);
    gunzipped = output !== undefined && inflate === gunzipSync;
    if (output?.length) yield output;
  }
}

export function rot13(ascii: string): string {
  const bytes = Buffer.from(ascii, "latin1");
  for (let at = 0; at < bytes.length; at++) {
    const letter = (bytes[at] | 32) - 97;
    if (letter >= 0 && letter < 26) bytes[at] += letter < 13 ? 13 : -13;
  }
  return bytes.toString("latin1");
}

export const reversed = (ascii: string): string => Buffer.from(ascii, "latin1").reverse().toString("latin1");

/** Unlike `decodeURIComponent`, this keeps stray percent signs and bytes that are not UTF-8. */
export function percentDecoded(bytes: Buffer): Buffer {
  const decoded = Buffer.allocUnsafe(bytes.length);
  let size = 0;
  for (let at = 0; at < bytes.length; at++) {
    const value =
      bytes[at] === 37 && at + 2 < bytes.length ? (HEX_VALUES[bytes[at + 1]] << 4) | HEX_VALUES[bytes[at + 2]] : -1;
    decoded[size++] = value < 0 ? bytes[at] : value;
    if (value >= 0) at += 2;
  }
  return decoded.subarray(0, size);
}

const ENTITY = /&#(?:x([\da-f]{1,5})|(\d{1,6}));?/gi;

/** Undoes numeric HTML entities. `replace` would hold every match in the heap at once. */
export function entitiesDecoded(bytes: Buffer): Buffer {
  const decoded = Buffer.allocUnsafe(bytes.length);
  let size = 0;
  let copied = 0;
  for (const { 0: entity, 1: hex, 2: decimal, index } of bytes.toString("latin1").matchAll(ENTITY)) {
    size += bytes.copy(decoded, size, copied, index);
    size += decoded.write(String.fromCodePoint(hex ? Number.parseInt(hex, 16) : Number(decimal)), size);
    copied = index + entity.length;
  }
  return decoded.subarray(0, size + bytes.copy(decoded, size, copied));
}
