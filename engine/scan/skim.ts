const QUOTE = 34;
const BACKSLASH = 92;
/** A native search costs about as much as a loop over this many bytes. */
const WORTH_A_SEARCH = 48;

/** The offset after the string that opens at `at`, or the end of the bytes. */
function afterString(bytes: Buffer, at: number): number {
  for (let next = at + 1, lastQuote = at; next < bytes.length; next++) {
    if (next - lastQuote > WORTH_A_SEARCH) {
      lastQuote = bytes.indexOf(QUOTE, next);
      if (lastQuote < 0) break;
      // Whether it is escaped shows from the start of the backslashes before it.
      const from = next;
      for (next = lastQuote; next > from && bytes[next - 1] === BACKSLASH; ) next--;
    }
    if (bytes[next] === QUOTE) return next + 1;
    if (bytes[next] === BACKSLASH && bytes[++next] === QUOTE) lastQuote = next;
  }
  return bytes.length;
}

/**
 * Visits the keys at one depth of text that need not be valid JSON, until `visit` returns true. It is given the
 * offsets of the key's quotes, the offset after the colon, and how many containers of that depth came before.
 */
export function skimKeys(
  bytes: Buffer,
  depth: number,
  visit: (start: number, end: number, valueAt: number, container: number) => boolean,
  from = 0,
  to = bytes.length,
): void {
  let level = 0;
  let container = -1;
  let start = -1;
  let end = -1;
  for (let at = from; at < to; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      start = at;
      end = afterString(bytes, at);
      at = end - 1;
    } else if (byte === 58) {
      if (level === depth && start >= 0 && visit(start, end, at + 1, container)) return;
      start = -1;
    } else if (byte === 123 || byte === 91) {
      if (++level === depth) container++;
    } else if (byte === 125 || byte === 93) {
      level--;
    }
  }
}

/** The first byte that is not white space, or 0. */
export function firstByte(bytes: Buffer, from = 0): number {
  for (let at = from; at < bytes.length; at++) if (bytes[at] > 32) return bytes[at];
  return 0;
}

const ID = /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|"(?:[ !#-[\]-\uffff]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*")$/;
const LONGEST_ID = 64 * 1024;

const isInNumber = (byte: number): boolean => (byte >= 45 && byte <= 57) || byte === 43 || (byte | 32) === 101;

/** The number or string that stands at an offset, as it was written, if it is valid JSON. */
export function idAt(bytes: Buffer, at: number): string | undefined {
  let start = at;
  while (bytes[start] <= 32) start++;
  let end = start;
  if (bytes[start] === QUOTE) end = afterString(bytes, start);
  else while (isInNumber(bytes[end])) end++;
  let next = end;
  while (bytes[next] <= 32) next++;
  if (end - start > LONGEST_ID || (next < bytes.length && bytes[next] !== 44 && bytes[next] !== 125)) return undefined;
  return ID.exec(bytes.toString("utf8", start, end))?.[0];
}
