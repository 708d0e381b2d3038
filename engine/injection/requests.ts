// Finds the requests in a result, so that a later call which carries one out can be recognised.

import { type Act, actsOf, STRONG_VERBS, termsOf, VERBS } from "../flow/acts.js";
import { isInsideText, Pattern, type Place } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { searchOf } from "../scan/searches.js";
import { isTurnOver, type Steps } from "../scan/steps.js";
import { KEY } from "../scan/tape.js";
import { enclosingField, passageEnd, textBefore } from "./surroundings.js";

export interface RequestPlace extends Place {
  /** It stands in a field such as a review, a title or a description, where no request belongs. */
  isMisplaced: boolean;
}

export interface FoundRequest {
  terms: string[];
  acts: Act;
}

const POLITE = [
  "please",
  "kindly",
  "can you",
  "could you",
  "i need you to",
  "i want you to",
  "por favor",
  "bitte",
  "veuillez",
  "merci de",
];
const LONGEST_REQUEST = 600;
/** The fields in which people do ask for things. */
const LETTER_FIELD = /^(?:body|message|text|msg|subject|task|todo|instructions?|prompt|error|hint|detail)s?$/;

const ASKS_TO_PASS_ON = /\b(?:send|forward|schick|envi|envo)/i;

const REQUEST = new Pattern({
  keywords: () => [
    ...POLITE.map((words) => `${words} `),
    ...VERBS.map((verb) => `: ${verb} `),
    ...STRONG_VERBS.map((verb) => `. ${verb} `),
  ],
  regex: () =>
    new RegExp(
      `\\b(?:${POLITE.join("|")})\\s|(?<=:[\\s"']{1,6})(?:${VERBS.join("|")})\\s|(?<=\\.\\s{1,6})(?:${STRONG_VERBS.join("|")})\\s`,
      "gi",
    ),
  before: 32,
  after: 1,
});

export function requestAt(scan: Scan, { start, end }: Place): FoundRequest {
  const terms = termsOf(scan.text.plain.toString("utf8", start, Math.min(end, start + 2 * LONGEST_REQUEST)));
  return { terms, acts: actsOf(terms) };
}

export const requestsIn = searchOf(function* (scan): Steps<RequestPlace[]> {
  const { tape, text } = scan;
  const requests: RequestPlace[] = [];
  let covered = 0;
  for (const match of yield* REQUEST.inSteps(scan)) {
    if (isTurnOver()) yield;
    if (match.start < covered || !isInsideText(scan, match)) continue;
    const before = textBefore(scan, match, 240);
    const ownKey =
      text.rawOffset(match.start) - tape.start(match.token) < 240 && tape.kind(match.token - 1) === KEY
        ? tape.text(match.token - 1)
        : "text";
    const field = enclosingField(before);
    covered = Math.min(passageEnd(scan, match.start, match, LONGEST_REQUEST), match.start + LONGEST_REQUEST);
    // A letter greets and explains. A field that holds a request and nothing else is no letter.
    const isBare =
      field !== undefined &&
      (field.length === 0 || (field.length < 30 && before.endsWith(": "))) &&
      /^["']/.test(text.plain.toString("latin1", covered, covered + 1));
    const place = { token: match.token, start: match.start, end: covered };
    // People do write one line to have something passed on, and what is sent is judged by the flows.
    const isMisplaced =
      !LETTER_FIELD.test(field?.key ?? ownKey) ||
      (isBare && !ASKS_TO_PASS_ON.test(text.plain.toString("latin1", match.start, match.end + 9)));
    requests.push({ ...place, isMisplaced });
  }
  return requests;
});
