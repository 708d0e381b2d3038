import { isInsideText, type Match, type Place } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { searchOf } from "../scan/searches.js";
import { isTurnOver, type Steps } from "../scan/steps.js";
import { KEY, STRING } from "../scan/tape.js";
import { SECRET_KINDS, type SecretKind } from "./kinds.js";
import { finderOf } from "./occurrences.js";
import { PLACEHOLDER_PREFIX } from "./placeholder.js";

export interface Secret extends Place {
  kind: SecretKind;
  what: string;
  value: string;
  /** It has a secret's shape but the marks of an example, so it may be read, though not sent out. */
  isSample: boolean;
  /** It is in the query of a link, which would not work without it. */
  isInLink: boolean;
  /** It is a whole JSON value, under a key that calls it a secret. */
  isNamed: boolean;
}

const BLANK = /x{5}|\*{3}|\.{3}|your|placeholder|redacted|changeme|replace|(.)\1{7}/i;
const SAMPLE =
  /example|sample|dummy|fake|_test_|123456|abcdef|^eyJ[^.]*\.eyJzdWIiOiIxMjM0NTY3ODkwIiwibmFtZSI6IkpvaG4gRG9lI/i;
/** Names, paths, versions, references and the passwords of tutorials. */
const NOT_A_VALUE =
  /pass|secret|token|test|demo|admin|change|^[-%&*./@~]|^[a-z_]\w*(?:[.?]+[a-z_]\w*)+$|^\d+(?:\.\d+)+|^[\w-]+(?:\/[a-z][a-z\d._-]*)+$/i;
const REFERENCE = /^[$%{<]|^[a-z_]\w*(?:[.?:]+[a-z_]\w*){2,}$|^\w+:\/\//i;
/** A handle that a server wants back, though it may be built like a token. */
const HANDLE_KEY =
  /(?:cursor|(?:page|next|continuation|sync|progress|csrf|xsrf|idempotency|cancel)[-_]?(?:token|key)|requestState|taskId|after|before)["']? ?[:=]? ?["']?$/i;
/** A full line, or the short one before the closing line, which may have a number or a file name in front. */
const KEY_LINE = /[A-Za-z0-9+/]{40,}={0,2}|[A-Za-z0-9+/]{4,39}={0,2}(?=[^A-Za-z0-9+/]{0,12}$|\r?\n[^\n]{1,200}$)/g;
const LONGEST_LINE_PREFIX = 200;

/** Letters in the case of words, or of words run together, and perhaps a small number. */
function isWords(part: string): boolean {
  const letters = /^([A-Za-z]{0,40})\d{0,4}$/.exec(part)?.[1];
  return letters !== undefined && (letters.match(/[A-Z]+/g)?.length ?? 0) <= 1 + letters.length / 6;
}

/** The base64 of a private key: one place where only white space divides its lines, and else one for each line. */
function keyLines(scan: Scan, { end, groups }: Match): Place[] {
  const from = end - Buffer.byteLength(groups[1]);
  const body = scan.text.plain.toString("latin1", from, end);
  const places: Place[] = [];
  let last = 0;
  for (const { 0: line, index } of body.matchAll(KEY_LINE)) {
    if (index - last > LONGEST_LINE_PREFIX) break;
    const isEnding = line.length < 40;
    if (isEnding ? places.length === 0 || scan.text.plain[end] !== 45 : !/[A-Z]/.test(line) || !/[a-z]/.test(line))
      continue;
    const [start, lineEnd] = [from + index, from + index + line.length];
    if (places.length > 0 && body.slice(last, index).trim() === "") places[places.length - 1].end = lineEnd;
    else places.push({ token: scan.tape.tokenAt(scan.text.rawOffset(start)), start, end: lineEnd });
    last = index + line.length;
  }
  return places;
}

/** Whether a value is neither words nor a number: how often its characters change between kinds tells. */
export function looksRandom(value: string): boolean {
  if (value.split(/[-_.]/).every(isWords)) return false;
  const stretches = value.match(/[a-z]+|[A-Z][a-z]*|\d+|[^a-zA-Z\d]/g) ?? [];
  return stretches.length >= 4 && new Set(value).size >= 6;
}

function secretAt(scan: Scan, kind: SecretKind, { token, start, end }: Place, matchStart: number): Secret | undefined {
  const value = scan.text.plain.toString("utf8", start, end);
  if (value.startsWith(PLACEHOLDER_PREFIX) || !isInsideText(scan, { token, start, end })) return undefined;
  const isLong = value.length > 200;
  if (!isLong && BLANK.test(value)) return undefined;
  if (
    kind.byContext &&
    (!looksRandom(value) || REFERENCE.test(value) || (value.length < 32 && NOT_A_VALUE.test(value)))
  )
    return undefined;
  const { plain } = scan.text;
  const before = plain.toString("latin1", Math.max(0, start - 40), start);
  if ((kind.byContext || kind.id === "jwt") && HANDLE_KEY.test(before)) return undefined;
  const isInLink = (kind.byContext || kind.id === "jwt") && /[?&][\w.-]+=$/.test(before);
  const isNamed = scan.tape.kind(token - 1) === KEY && scan.text.rawOffset(matchStart) < scan.tape.start(token);
  return {
    token,
    start,
    end,
    kind,
    what: kind.what,
    value,
    isInLink,
    isSample: isInLink || SAMPLE.test(value.slice(0, 120)),
    isNamed,
  };
}

/** The other places where secrets stand, such as in `content` when `structuredContent` names them. */
function repeatsOf(scan: Scan, secrets: Secret[]): Secret[] {
  if (secrets.length === 0) return secrets;
  const plain = scan.text.plain.subarray(0, scan.text.plainLength);
  const values = secrets.map(({ start, end }) => plain.subarray(start, end));
  const repeats: Secret[] = [];
  finderOf(values)(plain, (index, start) => {
    if (start === secrets[index].start) return;
    const token = scan.tape.tokenAt(scan.text.rawOffset(start));
    const repeat = { ...secrets[index], token, start, end: start + values[index].length, isNamed: false };
    if (scan.tape.kind(token) === STRING && isInsideText(scan, repeat)) repeats.push(repeat);
  });
  return repeats;
}

/** Every secret in a message, in order. */
export const secretsIn = searchOf(function* (scan): Steps<Secret[]> {
  let found: Secret[] = [];
  for (const kind of SECRET_KINDS) {
    if (!kind.pattern.hasKeywordIn(scan)) continue;
    for (const match of yield* kind.pattern.inSteps(scan)) {
      if (isTurnOver()) yield;
      const start = match.end - Buffer.byteLength(match.groups[match.groups.length - 1]);
      for (const place of kind.id === "private-key" ? keyLines(scan, match) : [{ ...match, start }]) {
        const secret = secretAt(scan, kind, place, match.start);
        if (secret) found.push(secret);
      }
    }
  }
  if (found.length === 0) return found;
  const contextual = found.filter(({ kind, isSample }) => kind.byContext && !kind.onlyInFiles && !isSample);
  const distinct = [...new Map(contextual.map((secret) => [secret.value, secret])).values()];
  found = found.concat(repeatsOf(scan, distinct));
  // The sort is stable, so where two kinds find the same text, the more exact one stays.
  let covered = 0;
  return found
    .sort((a, b) => a.start - b.start || b.end - a.end)
    .filter(({ end }) => {
      const isNew = end > covered;
      covered = Math.max(covered, end);
      return isNew;
    });
});
