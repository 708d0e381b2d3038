// The start of a message, masked and still JSON. It runs before the verdict, so it reads only what it keeps.

import { applyEdits, type Edit, replaceText } from "../scan/edits.js";
import { keywordGroup } from "../scan/keywords.js";
import { isInsideText, type Place, within } from "../scan/pattern.js";
import { Scan } from "../scan/scan.js";
import { ARRAY, KEY, NUMBER, OBJECT, STRING, type Tape, type Token } from "../scan/tape.js";
import { charStart } from "../scan/utf8.js";
import { secretsIn } from "../secrets/find.js";
import { MASK } from "../secrets/mask.js";
import { personalDataIn } from "../secrets/personal.js";

const CUT_MARK = "…";
const PERSONAL_MASK = "[personal]";
/** Past this many bytes, a rescan of a message's start costs less than a search of all of it for personal data. */
const LONG_REST = 128 * 1024;
const LONGEST_PERSONAL = 512;
const QUOTE = 34;
const BACKSLASH = 92;

const NAMES = "password passwd passphrase secret secrets token credential credentials authorization cookie key";
const NAME_GROUP = keywordGroup(NAMES.split(" ").flatMap((name) => [":", "=", " :", " ="].map((sign) => name + sign)));
const LONGEST_NAME = 64;
/** The rules want a value to look random before they disturb a call. The audit loses little by masking them all. */
const NAMED =
  /(?:pass(?:word|wd|phrase)|secrets?|(?<!(?:page|next|progress|continuation|sync)[-_]?)token|credentials?|authorization|(cookie)|(?:api|access|secret|private)[-_ ]?key)(?:["'][ \t\r\n]*|[ \t]*)[:=](?![:=>])[ \t]*/gi;
const VALUE = /"[^"\n]+|'[^'\n]+|(?:(?:bearer|basic|token) )?[^\0- "',;&]+/iy;
const REST_OF_LINE = /"?[^"\n]+/y;

export interface Excerpt {
  json: Buffer;
  isCut: boolean;
}

/** The edit that hides all of a string, key or number. */
export function maskToken(tape: Tape, token: Token, text = MASK): Edit {
  const json = JSON.stringify(text);
  return tape.kind(token) === NUMBER
    ? { start: tape.start(token), end: tape.end(token), json }
    : { start: tape.start(token) + 1, end: tape.end(token) - 1, json: json.slice(1, -1) };
}

/** Where a string may be cut, at or before an offset: inside no character and no escape. */
function stringBoundary(bytes: Buffer, start: number, offset: number): number {
  const end = charStart(bytes, Math.max(start, offset));
  for (let at = end - 1; at >= start && at >= end - 5; at--) {
    if (bytes[at] !== BACKSLASH) continue;
    while (bytes[at - 1] === BACKSLASH) at--;
    return at;
  }
  return end;
}

/** Where to end a message that runs past `limit`, and what closes the JSON from there. */
function cutAt(tape: Tape, root: Token, limit: number): [end: number, closing: string] {
  let last = tape.tokenAt(limit - 1);
  const isOpen = (token: Token): boolean => tape.kind(token) === OBJECT || tape.kind(token) === ARRAY;
  const canEnd = (token: Token): boolean =>
    isOpen(token) || tape.kind(token) === STRING || (tape.kind(token) !== KEY && tape.end(token) <= limit);
  while (!canEnd(last)) last--;
  let closing = "";
  for (let token = root; token <= last; token = tape.next(token) > last ? token + 1 : tape.next(token)) {
    if (isOpen(token) && tape.next(token) > last) closing = (tape.kind(token) === OBJECT ? "}" : "]") + closing;
  }
  if (isOpen(last)) return [tape.start(last) + 1, closing];
  if (tape.end(last) <= limit) return [tape.end(last), closing];
  return [stringBoundary(tape.bytes, tape.start(last) + 1, limit), `${CUT_MARK}"${closing}`];
}

/** An excerpt that was cut inside a string, without that string's last letters. */
export function cutFurther(json: Buffer, letters: number): Buffer {
  const end = json.lastIndexOf(QUOTE) - Buffer.byteLength(CUT_MARK);
  if (json.toString("utf8", end, end + Buffer.byteLength(CUT_MARK)) !== CUT_MARK) return json;
  let at = end;
  // A quote is the string's start, or an escaped one, which ends a secret too.
  for (let left = letters; left > 0 && json[at - 1] !== QUOTE; at--) if (json[at - 1] >= 48) left--;
  const start = json.lastIndexOf(QUOTE, at - 1) + 1;
  return Buffer.concat([json.subarray(0, stringBoundary(json, start, at)), json.subarray(end)]);
}

/** Masks each value, between two offsets of the message, that a key or the word before it calls a secret. */
function maskNamed(scan: Scan, start: number, end: number, edits: Edit[]): void {
  const { tape, text } = scan;
  const spans = text.spans[NAME_GROUP];
  const to = spans === undefined ? 0 : text.plainOffset(end);
  if (spans === undefined || spans[0] > to) return;
  // White space may stand between a key and its colon, so the search starts no later than the key does.
  const first = tape.tokenAt(text.rawOffset(spans[0] - 1));
  const opening = tape.kind(first) === KEY ? text.plainOffset(tape.start(first)) : spans[0] - LONGEST_NAME;
  const from = Math.max(text.plainOffset(start), opening);
  const window = text.plain.toString("latin1", from, to);
  let masked = 0;
  for (const { 0: name, 1: isCookie, index } of window.matchAll(NAMED)) {
    const token = tape.tokenAt(text.rawOffset(from + index));
    if (token < masked) continue;
    if (tape.kind(token) === KEY && text.rawOffset(from + index + name.length) > tape.end(token)) {
      masked = tape.next(token + 1);
      for (let leaf = token + 1; leaf < masked && tape.start(leaf) < end; leaf++)
        if (tape.kind(leaf) === STRING || tape.kind(leaf) === NUMBER) edits.push(maskToken(tape, leaf));
      continue;
    }
    const regex = isCookie ? REST_OF_LINE : VALUE;
    regex.lastIndex = index + name.length;
    const value = regex.exec(window);
    if (value === null) continue;
    const place = { token, start: from + value.index + Number(/^["']/.test(value[0])), end: from + regex.lastIndex };
    if (isInsideText(scan, place)) edits.push(replaceText(scan, place, MASK));
  }
}

function maskPlaces(scan: Scan, places: Place[], mask: string, end: number, edits: Edit[]): void {
  for (const place of places) {
    const edit = replaceText(scan, place, mask);
    if (edit.start >= end) return;
    edits.push(edit);
  }
}

/** Where to look for personal data. The rules do not look in public text, so there may be no search to reuse. */
function headOf(scan: Scan, root: Token, end: number): Scan {
  const { tape } = scan;
  if (root > 0 || tape.end(root) - end < LONG_REST) return scan;
  const [headEnd, closing] = cutAt(tape, root, end + LONGEST_PERSONAL);
  return Scan.of(Buffer.concat([tape.bytes.subarray(0, headEnd), Buffer.from(closing)]));
}

/** About `room` bytes of a message. The scan read all of it, so a secret that the cut splits is masked too. */
export function excerptOf(scan: Scan, root: Token, room: number, redactions: readonly Edit[]): Excerpt {
  const { tape } = scan;
  const start = tape.start(root);
  const isCut = tape.end(root) - start > room;
  const [end, closing] = isCut ? cutAt(tape, root, start + room) : [tape.end(root), ""];
  let kept = tape.bytes.subarray(start, end);
  if (scan.text.spans.length + redactions.length > 0) {
    const edits = redactions.filter((edit) => edit.start >= start && edit.start < end);
    maskPlaces(scan, within(scan, secretsIn(scan), root), MASK, end, edits);
    const head = headOf(scan, root, end);
    maskPlaces(head, personalDataIn(head, root), PERSONAL_MASK, end, edits);
    maskNamed(scan, start, end, edits);
    const fromStart = (edit: Edit): Edit => ({ start: edit.start - start, end: edit.end - start, json: edit.json });
    if (edits.length > 0) kept = applyEdits(kept, edits.map(fromStart));
  }
  const json = Buffer.allocUnsafe(kept.length + (isCut ? Buffer.byteLength(closing) : 0));
  json.set(kept);
  if (isCut) json.write(closing, kept.length);
  return { json, isCut };
}
