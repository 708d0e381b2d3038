import { parseJson } from "../../../engine/json.js";
import type { Edit } from "../../../engine/scan/edits.js";
import { firstByte, idAt, skimKeys } from "../../../engine/scan/skim.js";

const MAX_MEMBERS = 10_000;
const SHORT_TEXT = 14;
const [QUOTE, COMMA, ZERO, BACKSLASH, OPENING_BRACE] = [34, 44, 48, 92, 123];

interface Span {
  start: number;
  end: number;
}

/** Where a value ends, given the offset of the next key or the end of its object. */
function valueEnd(bytes: Buffer, next: number, isLast: boolean): number {
  let end = next;
  while (bytes[end - 1] <= 32) end--;
  return isLast || bytes[end - 1] === COMMA ? end - 1 : end;
}

/** Nearly every key and name is short ASCII with no escape, and this takes a quarter off routing a small call. */
function plainText(bytes: Buffer, start: number, end: number): string | undefined {
  let text = "";
  for (let at = start; at < end; at++) {
    const byte = bytes[at];
    if (byte < 32 || byte > 126 || byte === QUOTE || byte === BACKSLASH) return undefined;
    text += String.fromCharCode(byte);
  }
  return end >= start && bytes[end] === QUOTE ? text : undefined;
}

/** Most ids are such, and need neither a slice nor a pattern. */
function wholeNumberAt(bytes: Buffer, { start, end }: Span): string | undefined {
  if (end <= start || end - start > SHORT_TEXT || bytes[start] === ZERO) return undefined;
  let number = 0;
  for (let at = start; at < end; at++) {
    const digit = bytes[at] - ZERO;
    if (digit < 0 || digit > 9) return undefined;
    number = 10 * number + digit;
  }
  return String(number);
}

function textAt(bytes: Buffer, start: number, end: number): string | undefined {
  const plain = end - start <= SHORT_TEXT && bytes[start] === QUOTE ? plainText(bytes, start + 1, end - 1) : undefined;
  if (plain !== undefined) return plain;
  const written = bytes.toString("utf8", start, end).trim();
  if (written.charCodeAt(0) !== QUOTE) return undefined;
  return parseJson(written) as string | undefined;
}

/**
 * Where the members of one JSON object stand, found without reading what they hold. It checks no grammar, as the
 * engine does that. Of valid JSON without a repeated key there is only one reading, and this is it.
 */
export class Outline {
  /** A key stands twice or cannot be read, so others may see other members. */
  isAmbiguous = false;
  private readonly values = new Map<string, Span>();
  private children: Map<string, Outline> | undefined;

  constructor(
    private readonly bytes: Buffer,
    private readonly start = 0,
    end = bytes.length,
  ) {
    if (firstByte(bytes, start) !== OPENING_BRACE) return;
    let last: Span | undefined;
    const onKey = (keyStart: number, keyEnd: number, valueAt: number, container: number): boolean => {
      if (last) last.end = valueEnd(bytes, keyStart, false);
      const key = textAt(bytes, keyStart, keyEnd);
      this.isAmbiguous = key === undefined || container > 0 || this.values.has(key) || this.values.size > MAX_MEMBERS;
      last = { start: valueAt, end };
      this.values.set(key ?? "", last);
      return this.isAmbiguous;
    };
    skimKeys(bytes, 1, onKey, start, end);
    if (last) last.end = valueEnd(bytes, end, true);
  }

  has(name: string): boolean {
    return this.values.has(name);
  }

  /** The object under `name`. Where there is none, it has no members. */
  child(name: string): Outline {
    const span = this.values.get(name);
    if (span === undefined) return NO_MEMBERS;
    this.children ??= new Map();
    const child = this.children.get(name) ?? new Outline(this.bytes, span.start, span.end);
    this.children.set(name, child);
    return child;
  }

  text(name: string): string | undefined {
    const span = this.values.get(name);
    return span && textAt(this.bytes, span.start, span.end);
  }

  /** A number or a string as it was written. */
  id(name: string): string | undefined {
    const span = this.values.get(name);
    return span && (wholeNumberAt(this.bytes, span) ?? idAt(this.bytes.subarray(span.start, span.end), 0));
  }

  /** A value as it was written. */
  source(name: string): string | undefined {
    const span = this.values.get(name);
    return span && this.bytes.toString("utf8", span.start, span.end);
  }

  /** For a small value in which no number has to stay exact. */
  value(name: string): unknown {
    return parseJson(this.source(name) ?? "");
  }

  replace(name: string, json: string): Edit[] {
    const span = this.values.get(name);
    return span ? [{ start: span.start, end: span.end, json }] : [];
  }

  /** The edit that adds those of these members that the object lacks. */
  complete(members: object): Edit[] {
    const missing = Object.entries(members).filter(([name]) => !this.has(name));
    if (missing.length === 0 || firstByte(this.bytes, this.start) !== OPENING_BRACE) return [];
    const at = this.bytes.indexOf(OPENING_BRACE, this.start) + 1;
    const json = JSON.stringify(Object.fromEntries(missing)).slice(1, -1);
    return [{ start: at, end: at, json: this.values.size > 0 ? `${json},` : json }];
  }
}

const NO_MEMBERS = new Outline(Buffer.alloc(0));
