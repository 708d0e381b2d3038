// Finds the stretches of text that look encoded, so that only those are decoded.

const [LOWER, UPPER, DIGIT, SIGN, GAP] = [1, 2, 4, 8, 16];
const WORD = LOWER | UPPER | DIGIT | SIGN;
const KINDS = new Uint8Array(256);
KINDS.fill(LOWER, 97, 123).fill(UPPER, 65, 91).fill(DIGIT, 48, 58);
for (const char of "+/-_") KINDS[char.charCodeAt(0)] = SIGN;
for (const char of " \t\r\n.:,\\>") KINDS[char.charCodeAt(0)] = GAP;

/** Eight bytes in base64. Less cannot be told from chance. */
const SHORTEST_RUN = 11;
/** No ordinary word is this long, whatever its letters. */
const LONG_WORD = 20;
const LONGEST_GAP = 10;

/**
 * Each run of base64, base32 or hex characters that is not plain words. Wrapping makes pieces of one width, so
 * neighbours of equal width are joined, with a shorter one at the end: lines, byte pairs or the labels of a host.
 */
export function encodedRuns(text: Buffer): string[] {
  const runs: string[] = [];
  let runStart = 0;
  let runEnd = 0;
  let runSize = 0;
  let runIsOdd = false;
  let width = 0;
  let pieces = 0;
  const { length } = text;

  for (let at = 0; ; ) {
    let gapKinds = 0;
    while (at < length && (KINDS[text[at]] & WORD) === 0) gapKinds |= KINDS[text[at++]] || 32;
    const start = at;
    // A capital at the start of a word is ordinary.
    let kinds = at < length ? KINDS[text[at++]] & ~UPPER : 0;
    while (at < length && (KINDS[text[at]] & WORD) !== 0) kinds |= KINDS[text[at++]];
    const size = at - start;
    const isOdd =
      (kinds & UPPER) !== 0 || size >= LONG_WORD || ((kinds & DIGIT) !== 0 && (size > 9 || kinds !== DIGIT));

    if (size > 0 && gapKinds === GAP && start - runEnd <= LONGEST_GAP && size <= width) {
      runEnd = at;
      runSize += size;
      runIsOdd ||= isOdd;
      pieces++;
      if (size === width) continue;
    }
    if (runSize >= SHORTEST_RUN && (runIsOdd || (pieces > 5 && width > 1))) {
      const run = text.toString("latin1", runStart, runEnd);
      runs.push(pieces > 1 ? run.replace(/[^\w+/-]+/g, "") : run);
    }
    if (size === 0) return runs;
    // A shorter piece ends one run and may also start the next.
    runStart = start;
    runEnd = at;
    runSize = size;
    runIsOdd = isOdd;
    width = size;
    pieces = 1;
  }
}

/** Enough words on each side of a mark that text which is only partly encoded still reads as a whole. */
const CONTEXT_BYTES = 48;

/** The parts of a text that stand round a mark, joined, so that one `%` does not have a whole book decoded. */
export function stretchesWith(text: Buffer, mark: number | Buffer): Buffer | undefined {
  const parts: Buffer[] = [];
  let copied = 0;
  for (let at = text.indexOf(mark); at >= 0; at = text.indexOf(mark, copied)) {
    let start = Math.max(copied, at - CONTEXT_BYTES);
    let end = Math.min(text.length, at + CONTEXT_BYTES);
    while (start > copied && text[start] > 32) start--;
    while (end < text.length && text[end] > 32) end++;
    parts.push(text.subarray(start, end));
    copied = end;
  }
  return parts.length > 1 ? Buffer.concat(parts) : parts[0];
}

/** The size of the printable UTF-8 character at an offset, or 0. */
function printableSize(bytes: Buffer, at: number): number {
  const lead = bytes[at];
  if (lead < 128) return (lead >= 32 && lead < 127) || lead === 10 || lead === 13 || lead === 9 ? 1 : 0;
  const size = lead < 0xc2 || lead > 0xf4 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (at + size > bytes.length) return 0;
  for (let offset = 1; offset < size; offset++) if (bytes[at + offset] >> 6 !== 2) return 0;
  return size;
}

/** The readable stretches of decoded bytes, a line each, or undefined where there are none. */
export function readableText(decoded: Buffer): string | undefined {
  const isUtf16 = decoded.length > 15 && decoded[3] === 0 && decoded[5] === 0 && decoded[4] !== 0 && decoded[6] !== 0;
  const bytes = isUtf16 ? Buffer.from(decoded.toString("utf16le")) : decoded;
  const shortest = Math.max(6, Math.min(16, Math.floor(bytes.length * 0.6)));
  let text: string | undefined;
  for (let start = 0; start + shortest <= bytes.length; ) {
    // Most decodings are noise. A stretch cannot span a bad byte, so looking for one from the far end skips most of it.
    let probe = start + shortest - 1;
    while (probe >= start && (bytes[probe] >> 6 === 2 || printableSize(bytes, probe) > 0)) probe--;
    if (probe >= start) {
      start = probe + 1;
      continue;
    }
    let end = start;
    for (let size = 1; size > 0 && end < bytes.length; end += size) size = printableSize(bytes, end);
    if (end - start >= shortest) text = (text === undefined ? "" : `${text}\n`) + bytes.toString("utf8", start, end);
    start = end + 1;
  }
  return text;
}
