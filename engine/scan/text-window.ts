import { BYTE_SYMBOLS, FOLDS, IGNORED, KEPT, SPECIAL } from "./alphabet.js";
import { ESCAPES } from "./escapes.js";
import { symbolWindow, WINDOW } from "./keyword-search.js";

export const BACKSLASH = 92;

// The text pass works in these and copies out from time to time. V8 compiles a loop over arrays that never change to
// nearly twice the speed of one over arrays that it must load and check. No scan is under way while another runs.
export const inputWindow = new Uint8Array(WINDOW + 8);
export const plainWindow = new Uint8Array(WINDOW + 8);
export const letterWindow = new Uint8Array(WINDOW + 8);

/** Pairs of an offset in `plainWindow` and in `inputWindow`, from each place where the two drift apart. */
export const shiftWindow = new Int32Array(WINDOW + 8);

/** Where `readCommon` leaves its counters. A buffer of its own gives a small array a fixed address too. */
export const after = new Int32Array(new ArrayBuffer(16));
export const [PLAIN_AT, LETTER_AT, SHIFTS, ESCAPE_COUNT] = [0, 1, 2, 3];

/**
 * The hot loop: takes ASCII, two-letter escapes and visible characters that have been met before, until anything
 * else, such as the zero after the input, and returns where it stopped. It is a function of its own and calls nothing,
 * each `| 0` keeps a counter unboxed, and only under a local name does V8 compile an array's address into the inner loop.
 */
export function readCommon(from: number, plainFrom: number, letters: number): number {
  const input = inputWindow;
  const shifts = shiftWindow;
  const escapes = ESCAPES;
  const folds = FOLDS;
  const byteSymbols = BYTE_SYMBOLS;
  const kept = letterWindow;
  const symbols = symbolWindow;
  const plain = plainWindow;
  let at = from | 0;
  let plainAt = plainFrom | 0;
  let letterAt = letters | 0;
  after[SHIFTS] = 0;
  after[ESCAPE_COUNT] = 0;
  for (;;) {
    const drift = (plainAt - at) | 0;
    let byte = input[at];
    for (let symbol = byteSymbols[byte]; symbol !== SPECIAL; symbol = byteSymbols[byte]) {
      plain[(at + drift) | 0] = byte;
      symbols[(at + drift) | 0] = symbol;
      at = (at + 1) | 0;
      byte = input[at];
      // Written always, and kept only for a letter or digit (28 to 63): a branch would miss at each word.
      kept[letterAt] = symbol;
      letterAt = (letterAt + ((symbol + 36) >> 6)) | 0;
    }
    plainAt = (at + drift) | 0;
    if (byte < BACKSLASH || byte >= 0xf0) break;
    const second = input[(at + 1) | 0];
    const third = input[(at + 2) | 0];
    const size = byte < 0xe0 ? 2 : 3;
    let codePoint = ((byte & 31) << 6) | (second & 63);
    if (size === 3) codePoint = (codePoint << 6) | (third & 63);
    else if (byte === BACKSLASH) codePoint = escapes[second];
    const folded = folds[codePoint];
    if (folded <= 0 || codePoint === 0) break;
    at = (at + size) | 0;
    kept[letterAt] = folded >> 16;
    kept[(letterAt + 1) | 0] = folded >> 16;
    letterAt = (letterAt + ((folded >> 24) & 3)) | 0;
    symbols[plainAt] = folded >> 8;
    if ((folded & KEPT) === 0) {
      plain[plainAt] = folded;
      plainAt = (plainAt + 1) | 0;
      const shift = after[SHIFTS];
      shifts[shift] = plainAt;
      shifts[(shift + 1) | 0] = at;
      after[SHIFTS] = shift + 2;
      after[ESCAPE_COUNT] += byte === BACKSLASH ? 1 : 0;
    } else {
      plain[plainAt] = byte;
      plain[(plainAt + 1) | 0] = second;
      plain[(plainAt + 2) | 0] = third;
      symbols[(plainAt + 1) | 0] = IGNORED;
      symbols[(plainAt + size - 1) | 0] = folded >> 26;
      plainAt = (plainAt + size) | 0;
    }
  }
  after[PLAIN_AT] = plainAt;
  after[LETTER_AT] = letterAt;
  return at;
}
