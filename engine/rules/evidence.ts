// What a finding shows a person. It is built only once a rule has matched, and is stored, so it holds no secret.
import type { Call } from "../flow/call.js";
import type { Destination } from "../flow/destinations.js";
import type { Source } from "../flow/source.js";
import type { View } from "../flow/view.js";
import type { Output } from "../mcp/output.js";
import { applyEdits, replaceText } from "../scan/edits.js";
import type { Place } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { secretsIn } from "../secrets/find.js";
import { MASK } from "../secrets/mask.js";
import { quotable } from "../secrets/quotable.js";
import type { Evidence, Outcome } from "./rule.js";
import { goingTo } from "./wording.js";

export const MAX_QUOTES = 5;
const LONGEST_QUOTE = 300;

function shortened(text: string): string {
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE - 1).replace(/\p{Cs}$/u, "")}…` : text;
}

/** The outcome of a rule that matched these words. */
export function quoting(subject: Call | Output, reason: string, texts: string[]): Outcome {
  const quotes = texts.slice(0, MAX_QUOTES).map((text) => shortened(quotable(subject, text)));
  return { reason, evidence: { quotes: [...new Set(quotes)].filter(Boolean) } };
}

/** What is left of a word that may have been a secret. */
const CUT_WORD = /^[\w+/=-]*/;

/** A long text from where a match starts, so that padding cannot push the match out of its quote. */
export const fromMatch = (text: string, index: number): string =>
  text.length > LONGEST_QUOTE && index > 1 ? `…${text.slice(index - 1).replace(CUT_WORD, "")}` : text;

/** The first few places as they were written. A secret is masked here, since a place may hold only part of one. */
export function textsAt(scan: Scan, places: Pick<Place, "start" | "end">[]): string[] {
  return places.slice(0, MAX_QUOTES).map(({ start, end }) => {
    const [from, to] = [scan.text.rawOffset(start), scan.text.rawOffset(end)];
    const edits = secretsIn(scan)
      .filter((secret) => secret.start < end && secret.end > start)
      .map((secret) => replaceText(scan, secret, MASK))
      .map((edit) => ({ ...edit, start: Math.max(0, edit.start - from), end: edit.end - from }));
    return JSON.parse(`"${applyEdits(scan.tape.bytes.subarray(from, to), edits)}"`);
  });
}

interface Flow {
  source: Pick<Source, "label" | "server">;
  view?: View;
  destination?: Destination;
  planter?: Source;
}

/** The outcome of a rule that followed something from where it was read into a call. */
export function following(call: Call, reason: string, { source, view, destination, planter }: Flow): Outcome {
  const flow: Evidence["flow"] = {
    source: source.label,
    server: source.server,
    encodings: [...(view?.encodings ?? [])],
    destination: goingTo(call, destination),
    plantedBy: planter?.label,
  };
  return { reason, evidence: { flow } };
}
