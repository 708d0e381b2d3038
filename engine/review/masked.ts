// Makes text from traffic fit to show to a model. It hides more than the audit does, since it leaves the process.
import { excerptOf } from "../audit/excerpt.js";
import type { Call } from "../flow/call.js";
import type { Output } from "../mcp/output.js";
import { applyEdits, type Edit, replaceText } from "../scan/edits.js";
import { within } from "../scan/pattern.js";
import { Scan } from "../scan/scan.js";
import type { Token } from "../scan/tape.js";
import { secretsIn } from "../secrets/find.js";
import { MASK } from "../secrets/mask.js";
import { personalDataIn } from "../secrets/personal.js";
import { quotable } from "../secrets/quotable.js";

/** In bytes. */
export const LONGEST_EXCERPT = 3000;

// These two are functions, since their Unicode classes would slow every start.
/** The domain stays, since it is most of what says where something goes. */
const mailbox = (): RegExp => /(?:[\p{L}\d._%+-]{1,32}['’])?[\p{L}\d._%+-]{1,64}(?=(?:@|%40)[\p{L}\d-]{1,63}\.\p{L})/gu;
/** Here and below, a word also starts after an escape such as `\n`, since a result's text is often JSON. */
const telephone = (): RegExp =>
  /(?:(?<![\w-]|\d\.)|(?<=\\[nrt]))(?:\+\d|\(\d{2,4}\)|0\d{1,4}\/(?=\d{3})|0\d|(?:1[.\p{Pd}])?(?:\d{3}[.\p{Zs}\p{Pd}]){2})[\d().\p{Zs}\p{Pd}]{3,16}\d(?![\w-])/gu;
const FEWEST_PHONE_DIGITS = 9;
/** Bare digits have no shape of their own, so they go by their name. */
const NAMED_NUMBER =
  /((?:phone|mobile|(?:(?<![a-z])|(?<=\\[nrt]))(?:tel|fax|ssn|pin|otp|cvv|cvc))(?:[ _-]?(?:number|no|code))?[\\"']{0,4} ?[:=] ?[\\"']{0,4})\d{3,}(?:[ -]\d+)*/gi;
/** The rules want a password to look random, and the audit wants a colon before it. */
const TOLD_SECRET =
  /((?:\b|(?<=\\[nrt]))(?:(?:pass(?:word|phrase|code)|pin|otp|(?:security|verification) code) (?:is|was|to):?(?:\s|\\{1,4}[nrt])+|pwd=))\S+/gi;
/** What the cut left of a word, which may be too short to be known as a secret. */
const CUT_WORD = /\S{0,80}…$/;

/** The keys and values of JSON, a line each. Without its escapes, it reads to the masks as it does to a model. */
function asLines(value: unknown): string {
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return value.map(asLines).join("\n");
  return Object.entries(value)
    .map(([key, inner]) => `${key}: ${asLines(inner)}`)
    .join("\n");
}

function maskedOpening(subject: Call | Output, scan: Scan, token: Token, room: number, redactions: Edit[]): string {
  const { json, isCut } = excerptOf(scan, token, room, redactions);
  const text = asLines(JSON.parse(json.toString()));
  return quotable(subject, isCut ? text.replace(CUT_WORD, "…") : text)
    .replace(TOLD_SECRET, `$1${MASK}`)
    .replace(mailbox(), "[name]")
    .replace(telephone(), (run) => (run.replace(/\D/g, "").length < FEWEST_PHONE_DIGITS ? run : "[telephone]"))
    .replace(NAMED_NUMBER, "$1[number]");
}

export function maskedText(subject: Call | Output, text: string, room = LONGEST_EXCERPT): string {
  return maskedOpening(subject, Scan.ofValue(text), 0, room, []);
}

export function maskedValue(subject: Call | Output, token: Token, redactions: Edit[], room = LONGEST_EXCERPT): string {
  return maskedOpening(subject, subject.scan, token, room, redactions);
}

/** Part of a string, by its offsets in the message. What it holds only a part of is masked too. */
export function maskedRange(output: Output, token: Token, [from, to]: [number, number], redactions: Edit[]): string {
  const { scan } = output;
  const edits = [...within(scan, secretsIn(scan), token), ...personalDataIn(scan, token)]
    .map((found) => replaceText(scan, found, MASK))
    .concat(redactions)
    .filter(({ start, end }) => start < to && end > from)
    .map(({ start, end }) => ({ start: Math.max(0, start - from), end: end - from, json: MASK }));
  return maskedText(output, JSON.parse(`"${applyEdits(scan.tape.bytes.subarray(from, to), edits)}"`));
}
