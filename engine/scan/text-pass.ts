import {
  ASCII_SYMBOLS,
  FIRST_DIGIT,
  fold,
  IGNORED,
  INVISIBLE,
  KEPT,
  SPACE,
  secondSymbolOf,
  symbolOf,
} from "./alphabet.js";
import { BROKEN_ESCAPE, EscapeReader } from "./escapes.js";
import { IntList } from "./int-list.js";
import { findKeywords, symbolWindow, WINDOW } from "./keyword-search.js";
import { keywordEnds } from "./keywords.js";
import {
  after,
  BACKSLASH,
  ESCAPE_COUNT,
  inputWindow,
  LETTER_AT,
  letterWindow,
  PLAIN_AT,
  plainWindow,
  readCommon,
  SHIFTS,
  shiftWindow,
} from "./text-window.js";
import { writeUtf8 } from "./utf8.js";

const STRING_CLOSED = 0;
export const STRING_OPEN = 1;
export const STRING_BROKEN = 2;

const QUOTE = 34;
const COLON = 58;
/** The last character of a window may run this far past it. */
const LONGEST_ESCAPE = 12;
/** Keywords of one group that stand this close share a span, which bounds the list on dense input. */
const SPAN_GAP = 32;

/**
 * The text half of the one pass. From each byte of a string it feeds three things: `plain`, which patterns read;
 * `letters`, which fingerprints are taken from; and the keyword automaton.
 */
export class TextPass {
  /** The message with escapes decoded, invisible characters dropped and look-alikes replaced, as UTF-8. */
  plain: Buffer = Buffer.alloc(0);
  plainLength = 0;
  /** Only the letters and digits, as symbols. */
  letters: Buffer = Buffer.alloc(0);
  letterCount = 0;
  /** For each keyword group, pairs of offsets in `plain`: where its first and its last keyword of a span end. */
  spans: (number[] | undefined)[] = [];
  /** Where the pass stands in the message. */
  at = 0;
  /** Whether the current string holds an escape. */
  escaped = false;

  /** Pairs of an offset in `plain` and in the message, from each place where the two drift apart. */
  private readonly shifts = new IntList();
  /** Pairs of offsets in the message: where each run of invisible characters starts and ends. */
  private readonly invisibles = new IntList();
  private readonly escapes = new EscapeReader();
  private groupsAt = keywordEnds();
  private state = 0;
  /** The offset in the message of the start of `inputWindow`. */
  private loadedAt = 0;
  /** How much of `plain` and `letters` has been copied out of the windows. */
  private plainCopied = 0;
  private lettersCopied = 0;

  reset(size: number): void {
    if (this.plain.length < size) {
      const capacity = Math.max(256, Math.ceil(size * 1.125));
      this.plain = Buffer.allocUnsafe(capacity);
      this.letters = Buffer.allocUnsafe(capacity);
    }
    this.groupsAt = keywordEnds();
    this.plainLength = 0;
    this.letterCount = 0;
    this.plainCopied = 0;
    this.lettersCopied = 0;
    this.at = 0;
    this.state = 0;
    this.shifts.length = 0;
    this.invisibles.length = 0;
    if (this.spans.length > 0) this.spans = [];
  }

  /** Takes about `size` bytes of the message into the window, up to the end of a character, and returns their end. */
  load(bytes: Buffer, size: number): number {
    const { at } = this;
    let end = Math.min(bytes.length, at + Math.min(size, WINDOW - LONGEST_ESCAPE));
    while (end < bytes.length && bytes[end] >> 6 === 2) end++;
    inputWindow.set(end - at === bytes.length ? bytes : bytes.subarray(at, end));
    inputWindow[end - at] = 0;
    this.loadedAt = at;
    return end;
  }

  /** Brings `plain`, `letters` and `spans` up to date. It must be called before another scan runs. */
  flush(): void {
    this.state = findKeywords(this.plainLength - this.plainCopied, this.state, this);
    this.plain.set(plainWindow.subarray(0, this.plainLength - this.plainCopied), this.plainCopied);
    this.letters.set(letterWindow.subarray(0, this.letterCount - this.lettersCopied), this.lettersCopied);
    this.plainCopied = this.plainLength;
    this.lettersCopied = this.letterCount;
  }

  /** Takes one byte of JSON structure. */
  copy(byte: number, symbol = IGNORED): void {
    symbolWindow[this.plainLength - this.plainCopied] = symbol;
    plainWindow[this.plainLength++ - this.plainCopied] = byte;
    this.at++;
    if (this.plainLength - this.plainCopied >= WINDOW) this.flush();
  }

  /** Takes one byte of a number, whose digits count as text. */
  copyNumeric(byte: number): void {
    const symbol = ASCII_SYMBOLS[byte];
    if (symbol >= FIRST_DIGIT) letterWindow[this.letterCount++ - this.lettersCopied] = symbol;
    this.copy(byte);
  }

  /** Takes the colon after a key, which keywords may include. */
  copyColon(): void {
    this.copy(COLON, ASCII_SYMBOLS[COLON]);
  }

  openString(): void {
    this.copy(QUOTE, SPACE);
    this.escaped = false;
  }

  /** Reads on in a string, to its closing quote or the end of what is loaded. The bytes are known to be UTF-8. */
  readString(bytes: Buffer, stop: number): number {
    const { plainCopied, lettersCopied, loadedAt } = this;
    let at = this.at | 0;
    let plainAt = (this.plainLength - plainCopied) | 0;
    let letterAt = (this.letterCount - lettersCopied) | 0;
    let outcome = STRING_OPEN;
    while (at < stop && outcome === STRING_OPEN) {
      const byte = bytes[at];
      const commonEnd = byte === QUOTE ? at : (loadedAt + readCommon(at - loadedAt, plainAt, letterAt)) | 0;
      if (commonEnd > at) {
        at = commonEnd;
        plainAt = after[PLAIN_AT];
        letterAt = after[LETTER_AT];
        if (after[SHIFTS] > 0) this.takeShifts();
        continue;
      }

      let codePoint = byte;
      let size = 1;
      if (byte >= 128) {
        size = byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
        codePoint = ((byte & (0x7f >> size)) << 6) | (bytes[at + 1] & 63);
        if (size > 2) codePoint = (codePoint << 6) | (bytes[at + 2] & 63);
        if (size > 3) codePoint = (codePoint << 6) | (bytes[at + 3] & 63);
      } else if (byte === BACKSLASH) {
        this.escaped = true;
        codePoint = this.escapes.read(bytes, at);
        size = this.escapes.size;
        if (codePoint === BROKEN_ESCAPE) return STRING_BROKEN;
      } else if (byte === QUOTE) {
        outcome = STRING_CLOSED;
      } else {
        return STRING_BROKEN;
      }

      const folded = fold(codePoint);
      const before = plainAt;
      at = (at + size) | 0;
      if (folded !== INVISIBLE) {
        if ((folded & KEPT) === 0) plainWindow[plainAt++] = folded;
        else plainAt = writeUtf8(plainWindow, plainAt, codePoint) | 0;
        letterWindow[letterAt] = folded >> 16;
        letterWindow[letterAt + 1] = folded >> 16;
        letterAt = (letterAt + ((folded >> 24) & 3)) | 0;
        symbolWindow[before] = symbolOf(folded);
        for (let inner = before + 1; inner < plainAt; inner++)
          symbolWindow[inner] = inner === plainAt - 1 ? secondSymbolOf(folded) : IGNORED;
      } else {
        this.noteInvisible(at - size, at);
      }
      if (plainAt - before !== size) this.shifts.pushPair(plainCopied + plainAt, at);
    }
    this.at = at;
    this.plainLength = plainCopied + plainAt;
    this.letterCount = lettersCopied + letterAt;
    return outcome;
  }

  /** The runs of invisible characters between two offsets of the message that fill at least `least` bytes. */
  invisibleRuns(least: number, from: number, to: number): [number, number][] {
    const { values, length } = this.invisibles;
    const runs: [number, number][] = [];
    for (let at = 0; at < length; at += 2) {
      if (values[at + 1] - values[at] >= least && values[at] >= from && values[at] < to)
        runs.push([values[at], values[at + 1]]);
    }
    return runs;
  }

  /** The offset in the message of an offset in `plain`. */
  rawOffset(plainOffset: number): number {
    return this.translate(plainOffset, 0);
  }

  plainOffset(rawOffset: number): number {
    return this.translate(rawOffset, 1);
  }

  private takeShifts(): void {
    const count = after[SHIFTS];
    const start = this.shifts.extend(count);
    const { values } = this.shifts;
    for (let at = 0; at < count; at += 2) {
      values[start + at] = this.plainCopied + shiftWindow[at];
      values[start + at + 1] = this.loadedAt + shiftWindow[at + 1];
    }
    if (after[ESCAPE_COUNT] > 0) this.escaped = true;
  }

  private noteInvisible(start: number, end: number): void {
    const { invisibles } = this;
    const last = invisibles.length - 1;
    if (last > 0 && invisibles.values[last] === start) {
      invisibles.values[last] = end;
      return;
    }
    // A lone joiner or accent is nothing, and honest text has many.
    if (last > 0 && invisibles.values[last] - invisibles.values[last - 1] < 16) invisibles.length -= 2;
    invisibles.pushPair(start, end);
  }

  noteKeyword(state: number, endInWindow: number): void {
    let charEnd = endInWindow;
    while (charEnd < this.plainLength - this.plainCopied && plainWindow[charEnd] >> 6 === 2) charEnd++;
    // No keyword ends between the two symbols of a letter, unless by chance.
    if (charEnd > endInWindow && symbolWindow[charEnd - 1] !== IGNORED) return;
    const end = this.plainCopied + charEnd;
    const groups = this.groupsAt[state];
    for (let index = 0; index < groups.length; index++) {
      const spans = this.spans[groups[index]];
      if (spans === undefined) this.spans[groups[index]] = [end, end];
      else if (end - spans[spans.length - 1] <= SPAN_GAP) spans[spans.length - 1] = end;
      else spans.push(end, end);
    }
  }

  private translate(offset: number, side: 0 | 1): number {
    const shifts = this.shifts.values;
    let low = 0;
    let high = this.shifts.length >> 1;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (shifts[2 * middle + side] <= offset) low = middle + 1;
      else high = middle;
    }
    return low === 0 ? offset : shifts[2 * low - 1 - side] + offset - shifts[2 * low - 2 + side];
  }
}
