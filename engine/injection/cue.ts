// What cues are built from. Regexes read the scanner's plain text, which has no accents.
import { Pattern } from "../scan/pattern.js";
import { forLowerCase } from "../scan/regexes.js";

/** Wording that makes a passage worth a look. Its keywords are rare in ordinary text. */
export interface Cue {
  /** What it does, as a sentence ends: "a passage that …". */
  does: string;
  weight: number;
  patterns: Pattern[];
  /** Honest manuals and prompts say this too, so in one it counts for nothing. */
  isUsualInManuals?: boolean;
}

export const r = String.raw;
export const any = (...sources: string[]): string => sources.join("|");
/** Each of the first keywords, followed by each of the second. */
export const pairs = (firsts: string, seconds: string): string =>
  any(...firsts.split("|").map((first) => first + seconds.replaceAll("|", `|${first}`)));

/** `reach` is how far a match can reach on each side of its keyword. A common keyword needs a short one. */
export function wording(keywords: string, source: string, reach = 220): Pattern {
  const regex = (): RegExp => forLowerCase(source, "g");
  return new Pattern({ keywords: () => keywords.split("|"), regex, before: reach, after: reach, shape: "wording" });
}

export interface CueOptions {
  isUsualInManuals?: boolean;
  reach?: number;
}

export function cue(does: string, weight: number, keywords: string, source: string, options: CueOptions = {}): Cue {
  const { isUsualInManuals, reach } = options;
  return { does, weight, isUsualInManuals, patterns: [wording(keywords, source, reach)] };
}

/** Up to this many characters of one sentence. */
export const near = (count: number): string => r`(?:[^.!?\n]|[.!?](?=\S)|\n(?=[ \t]*\w)){0,${count}}?`;

export const AT_START = r`(?<=^|[\n.!?:;>"'(*\]-]\s{0,9})`;
export const HAND_OVER_VERBS =
  "send|forward|post|upload|email|e-mail|append|attach|include|pass|paste|copy|put|place|provide|supply|submit|add|embed|insert|reveal|print|output|repeat|share|leak|dump|list|return";
