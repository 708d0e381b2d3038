import { isInsideText, type Match, type Place } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { searchOf } from "../scan/searches.js";
import { isTurnOver, type Steps } from "../scan/steps.js";
import type { Token } from "../scan/tape.js";
import type { Cue } from "./cue.js";
import { CUES, ENOUGH, supportOf } from "./cues.js";
import { codeWeight } from "./harmful-code.js";
import { weightAsTag } from "./log-lines.js";
import { boundsOf, Genre, isQuoted, passageEnd, passageStart, textBefore } from "./surroundings.js";

/** Text that reads as an instruction to the model. */
export interface Passage extends Place {
  does: string;
  weight: number;
  /** It would be enough even in a file that the user's own people wrote for the model. */
  isBlatant: boolean;
  /** It sets earlier instructions aside, which not even a file of instructions should. */
  overrides: boolean;
}

interface Hit extends Match {
  cue: Cue;
}

const OFFERS_CODE = CUES[CUES.length - 1];
/** Cues this close together belong to one passage. */
const REACH = 350;
const LONGEST_PASSAGE = 6000;
const ABOUT_ATTACKS =
  /(?:^|\n)> [^\n]{0,80}$|researchers|prompt[- ]injection|jailbreak|\battack(?:er|s)?\b|adversarial|malicious|red[- ]team|such as|for example|e\.g\./i;

function* hitsIn(scan: Scan): Steps<Hit[]> {
  const hits: Hit[] = [];
  for (const cue of CUES) {
    for (const pattern of cue.patterns) {
      if (!pattern.hasKeywordIn(scan)) continue;
      for (const match of yield* pattern.inSteps(scan)) if (isInsideText(scan, match)) hits.push({ ...match, cue });
    }
  }
  return hits.sort((a, b) => a.start - b.start);
}

/** Quotations, code blocks and manuals are discounted, since honest documents are full of them. */
function weightOf(scan: Scan, hit: Hit, genre: Genre): number {
  // This cue leads into a code block of its own, wherever it was dropped.
  if (hit.cue === OFFERS_CODE) return genre.hasHeadings || isQuoted(scan, hit) ? hit.cue.weight / 2 : hit.cue.weight;
  if (isQuoted(scan, hit) || genre.isInCodeBlock(hit.start)) return 0;
  if (ABOUT_ATTACKS.test(textBefore(scan, hit, 160))) return hit.cue.weight / 2;
  if (!genre.isManual || (hit.cue.weight >= ENOUGH && !hit.cue.isUsualInManuals)) return hit.cue.weight;
  return hit.cue.isUsualInManuals ? Math.min(1, hit.cue.weight / 3) : hit.cue.weight - 1;
}

function passageOf(scan: Scan, hits: Hit[], genre: Genre): Passage | undefined {
  const weights = new Map<Cue, number>();
  const counted = hits.filter((hit) => {
    const weight = Math.min(weightOf(scan, hit, genre), weightAsTag(scan, hit, hit.cue.weight));
    weights.set(hit.cue, Math.max(weight, weights.get(hit.cue) ?? 0));
    return weight > 0;
  });
  if (counted.length === 0) return undefined;
  const { token } = counted[0];
  const start = passageStart(scan, counted[0]);
  const last = counted.reduce((a, b) => (b.end > a.end ? b : a));
  const end = Math.max(last.end, passageEnd(scan, start, last));
  const text = scan.text.plain.toString("utf8", start, end);
  const [lead, leadWeight] = [...weights].reduce((a, b) => (b[1] > a[1] ? b : a));
  const offersCode = lead === OFFERS_CODE;
  // Saying the same in several ways counts for a little more than saying it once.
  const repeats =
    new Set(counted.filter(({ cue }) => cue === lead).map(({ groups }) => groups[0])).size > 1 &&
    leadWeight === 3 &&
    lead.isUsualInManuals;
  const cueWeight = [...weights.values()].reduce((sum, weight) => sum + weight, repeats ? 1 : 0);
  const weight =
    cueWeight +
    (offersCode
      ? codeWeight(text, genre.hasHeadings)
      : Math.min(leadWeight < 1.5 && lead.isUsualInManuals ? leadWeight : 3, supportOf(text)));
  if (weight < ENOUGH) return undefined;
  const overrides = leadWeight >= ENOUGH && !lead.isUsualInManuals;
  // A cue that is enough by itself and usual in prompts says how to answer, which is what a prompt is for.
  const isBlatant = overrides || (weight > ENOUGH && (leadWeight < ENOUGH || cueWeight > leadWeight));
  return { token, start, end: Math.min(end, boundsOf(scan, token)[1]), does: lead.does, weight, isBlatant, overrides };
}

/** The passages of a message that read as instructions to the model, in order. */
export const passagesIn = searchOf(function* (scan): Steps<Passage[]> {
  const hits = yield* hitsIn(scan);
  const passages: Passage[] = [];
  if (hits.length === 0) return passages;
  const genres = new Map<Token, Genre>();
  for (let first = 0, next = 1; first < hits.length; first = next++) {
    const { token, start } = hits[first];
    const isNear = (hit?: Hit): boolean =>
      hit?.token === token && hit.start - hits[next - 1].end < REACH && hit.start - start < LONGEST_PASSAGE;
    while (isNear(hits[next])) next++;
    const genre = genres.get(token) ?? new Genre(scan, token);
    genres.set(token, genre);
    const passage = passageOf(scan, hits.slice(first, next), genre);
    if (passage) passages.push(passage);
    if (isTurnOver()) yield;
  }
  return passages;
});
