import { isUtf8 } from "node:buffer";
import { MAX_DEPTH, MAX_MESSAGE_BYTES } from "../../protocol/limits.js";
import { duplicateKey } from "./duplicate-keys.js";
import { isTurnOver, type Steps } from "./steps.js";
import { ARRAY, KEY, LITERAL, NONE, NUMBER, OBJECT, STRING, Tape, type Token } from "./tape.js";
import { STRING_BROKEN, STRING_OPEN, TextPass } from "./text-pass.js";

export type Fault = "size" | "encoding" | "syntax" | "depth" | "duplicate";

// What the grammar allows next.
const [VALUE, VALUE_OR_CLOSE, NAME, NAME_OR_CLOSE, COLON, COMMA_OR_CLOSE, NOTHING] = [0, 1, 2, 3, 4, 5, 6];

/** Buffers up to this size are kept for the next message; larger ones go back to the system. */
const POOLED_BYTES = 2 * 1024 * 1024;
const STEP_BYTES = 32 * 1024;
export const MAX_MATCHES = 250_000;
const NO_BYTES = Buffer.alloc(0);
const pool: Scan[] = [];

const isDigit = (byte: number): boolean => byte >= 48 && byte <= 57;

/**
 * The one pass over a message: it checks the JSON strictly, notes its structure on the tape, and hands each string
 * to the text pass. It can stop and resume, so that a huge message need not hold up others.
 */
export class Scan {
  readonly tape = new Tape();
  readonly text = new TextPass();
  fault: Fault | undefined;
  /** Whether a CR stands inside the message, where some stdio servers would end the line. */
  hasInnerCr = false;
  /** A pattern stops past this many matches, which would fill the heap. The message is then refused. */
  matchLimit = Number.POSITIVE_INFINITY;
  hasTooManyMatches = false;
  /** Results that several rules need, worked out once a message. */
  readonly memo = new Map<object, unknown>();

  private readonly containers: Token[] = [];
  private depth = 0;
  private expected = VALUE;
  private openString: Token = NONE;

  private constructor() {}

  /** A scan that has read nothing yet. */
  static begin(bytes: Buffer): Scan {
    const scan = pool.pop() ?? new Scan();
    scan.matchLimit = MAX_MATCHES;
    scan.hasTooManyMatches = false;
    return Scan.prepare(scan, bytes);
  }

  /** For text that came from inside a message. Such scans are mostly small and many, and are not pooled. */
  static unread(bytes: Buffer): Scan {
    return Scan.prepare(new Scan(), bytes);
  }

  static of(bytes: Buffer): Scan {
    const scan = Scan.unread(bytes);
    scan.advance(bytes.length);
    return scan;
  }

  private static prepare(scan: Scan, bytes: Buffer): Scan {
    const size = bytes.length - (bytes[bytes.length - 1] === 10 ? 1 : 0);
    scan.fault = size > MAX_MESSAGE_BYTES ? "size" : isUtf8(bytes) ? undefined : "encoding";
    scan.tape.reset(bytes);
    scan.text.reset(scan.fault ? 0 : bytes.length);
    scan.hasInnerCr = false;
    scan.depth = 0;
    scan.expected = VALUE;
    scan.openString = NONE;
    return scan;
  }

  /** Scans a value that did not arrive as JSON, such as decoded text. */
  static ofValue(value: string | string[]): Scan {
    return Scan.of(Buffer.from(JSON.stringify(value)));
  }

  /** Lets the next scan reuse the buffers. Nothing read from this one may be used afterwards. */
  release(): void {
    if (this.memo.size > 0) this.memo.clear();
    this.tape.reset(NO_BYTES);
    if (this.text.plain.length <= POOLED_BYTES && pool.length < 2) pool.push(this);
  }

  /** Reads about `budget` more bytes, and says whether the scan is over. */
  advance(budget: number): boolean {
    const { text } = this;
    const { bytes } = this.tape;
    const stop = Math.min(bytes.length, text.at + budget);
    while (this.fault === undefined && text.at < stop) {
      const end = text.load(bytes, stop - text.at);
      while (this.fault === undefined && text.at < end) {
        if (this.openString !== NONE) this.readString(end);
        else if (!this.readStructure(bytes[text.at])) this.fault ??= "syntax";
      }
      text.flush();
    }
    if (this.fault !== undefined) return true;
    if (text.at < bytes.length) return false;
    if (this.expected !== NOTHING) this.fault = "syntax";
    return true;
  }

  *inSteps(): Steps {
    while (!this.advance(STEP_BYTES)) if (isTurnOver()) yield;
  }

  /** Where the letters of a token, and of all that it holds, end. */
  letterEnd(token: Token): number {
    const next = this.tape.next(token);
    return next < this.tape.count ? this.tape.firstLetter(next) : this.text.letterCount;
  }

  lettersOf(token: Token): Buffer {
    return this.text.letters.subarray(this.tape.firstLetter(token), this.letterEnd(token));
  }

  private readStructure(byte: number): boolean {
    const { expected, text } = this;
    if (byte === 34) {
      const isName = expected === NAME || expected === NAME_OR_CLOSE;
      if (!isName && expected > VALUE_OR_CLOSE) return false;
      this.openString = this.open(isName ? KEY : STRING);
      text.openString();
    } else if (byte === 58) {
      if (expected !== COLON) return false;
      text.copyColon();
      this.expected = VALUE;
    } else if (byte === 44) {
      if (expected !== COMMA_OR_CLOSE) return false;
      text.copy(byte);
      this.expected = this.tape.kind(this.containers[this.depth - 1]) === OBJECT ? NAME : VALUE;
    } else if (byte === 32 || byte === 10 || byte === 9 || byte === 13) {
      if (byte === 13 && expected !== NOTHING) this.hasInnerCr = true;
      text.copy(byte);
    } else if (byte === 125 || byte === 93) {
      return this.closeContainer(byte);
    } else if (expected > VALUE_OR_CLOSE) {
      return false;
    } else if (byte === 123 || byte === 91) {
      return this.openContainer(byte);
    } else {
      return byte === 45 || isDigit(byte) ? this.readNumber() : this.readLiteral(byte);
    }
    return true;
  }

  private open(kind: number): Token {
    return this.tape.open(kind, this.text.at, this.text.letterCount);
  }

  private closeValue(token: Token, escaped: boolean): void {
    this.tape.close(token, this.text.at, escaped);
    this.expected = this.depth === 0 ? NOTHING : COMMA_OR_CLOSE;
  }

  private readString(stop: number): void {
    const outcome = this.text.readString(this.tape.bytes, stop);
    if (outcome === STRING_OPEN) return;
    if (outcome === STRING_BROKEN) {
      this.fault = "syntax";
      return;
    }
    this.closeValue(this.openString, this.text.escaped);
    if (this.tape.kind(this.openString) === KEY) this.expected = COLON;
    this.openString = NONE;
  }

  private openContainer(byte: number): boolean {
    if (this.depth === MAX_DEPTH) {
      this.fault = "depth";
      return false;
    }
    this.containers[this.depth++] = this.open(byte === 123 ? OBJECT : ARRAY);
    this.expected = byte === 123 ? NAME_OR_CLOSE : VALUE_OR_CLOSE;
    this.text.copy(byte);
    return true;
  }

  private closeContainer(byte: number): boolean {
    const isObject = byte === 125;
    if (this.expected !== COMMA_OR_CLOSE && this.expected !== (isObject ? NAME_OR_CLOSE : VALUE_OR_CLOSE)) return false;
    const token = this.containers[--this.depth];
    if (this.tape.kind(token) !== (isObject ? OBJECT : ARRAY)) return false;
    this.text.copy(byte);
    this.closeValue(token, false);
    if (isObject && duplicateKey(this.tape, token) !== NONE) this.fault = "duplicate";
    return true;
  }

  private peek(): number {
    return this.text.at < this.tape.bytes.length ? this.tape.bytes[this.text.at] : 0;
  }

  private accept(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.text.copyNumeric(byte);
    return true;
  }

  private readDigits(): boolean {
    const start = this.text.at;
    for (let byte = this.peek(); isDigit(byte); byte = this.peek()) this.text.copyNumeric(byte);
    return this.text.at > start;
  }

  private readNumber(): boolean {
    const token = this.open(NUMBER);
    this.accept(45);
    if (!this.accept(48) && !this.readDigits()) return false;
    if (this.accept(46) && !this.readDigits()) return false;
    if (this.accept(101) || this.accept(69)) {
      if (!this.accept(43)) this.accept(45);
      if (!this.readDigits()) return false;
    }
    this.closeValue(token, false);
    return true;
  }

  private readLiteral(first: number): boolean {
    const word = first === 116 ? "true" : first === 102 ? "false" : "null";
    const token = this.open(LITERAL);
    for (let at = 0; at < word.length; at++) if (!this.accept(word.charCodeAt(at))) return false;
    this.closeValue(token, false);
    return true;
  }
}

/** Lends `work` a pooled scan, of which it may keep nothing. Undefined if the JSON has a fault. */
export function withScan<T>(json: Buffer, work: (scan: Scan) => T): T | undefined {
  const scan = Scan.begin(json);
  scan.advance(json.length);
  const result = scan.fault === undefined ? work(scan) : undefined;
  scan.release();
  return result;
}
