import { type Keywords, keywordGroup } from "./keywords.js";
import { inLowerCase, inMachineCode } from "./regexes.js";
import type { Scan } from "./scan.js";
import { isSpace, reached, squeezed, unsqueezer } from "./spacing.js";
import { atOnce, isTurnOver, type Steps } from "./steps.js";
import { KEY, STRING, type Token } from "./tape.js";
import { charStart } from "./utf8.js";

export interface PatternSpec {
  /** Every match holds one of these, in any case. */
  keywords: Keywords;
  /** A global regex over the plain text. Its repeats are bounded, so that no input makes it superlinear. A large one
   * is given as a function, so that it is built at its first use. */
  regex: RegExp | (() => RegExp);
  /** How many bytes a match and its look-arounds can reach before and after the end of its keyword. */
  before: number;
  after: number;
  /**
   * A `wording` is read in lower case, and a run of white space counts as one character, for the regex and for its
   * reach. A `word` holds no white space, so its window ends at the first on each side.
   */
  shape?: "wording" | "word";
}

/** A stretch of one string or key, by its offsets in the plain text. */
export interface Place {
  token: Token;
  start: number;
  end: number;
}

export interface Match extends Place {
  groups: RegExpExecArray;
}

const NO_MATCHES: readonly Match[] = [];

/** Dense keywords join into a window as long as the message, which is searched in pieces of this size. */
export const PIECE_BYTES = 64 * 1024;

const moved: typeof reached = (_, from, reach, limit) =>
  limit < from ? Math.max(limit, from - reach) : Math.min(limit, from + reach);

const withinWord: typeof reached = (text, from, reach, limit) => {
  const end = moved(text, from, reach, limit);
  let at = from;
  // The white space before a word stays, for a look-behind.
  if (end < from) for (at--; at > end && !isSpace(text[at]); ) at--;
  else while (at < end && text[at] > 32) at++;
  return at;
};

/** A regex that runs only in a window round its keywords, which the one pass has already found. */
export class Pattern {
  private readonly group: number;
  private readonly before: number;
  private readonly after: number;
  private readonly isWording: boolean;
  private readonly widened: typeof reached;
  private regex: RegExp | undefined;

  constructor(private readonly spec: PatternSpec) {
    this.group = keywordGroup(spec.keywords);
    this.before = spec.before;
    this.after = spec.after;
    this.isWording = spec.shape === "wording";
    this.widened = this.isWording ? reached : spec.shape === "word" ? withinWord : moved;
  }

  hasKeywordIn(scan: Scan): boolean {
    return scan.text.spans[this.group] !== undefined;
  }

  /** Every match, in order. `token` is the token in which the match ends. */
  matches(scan: Scan): readonly Match[] {
    return this.hasKeywordIn(scan) ? atOnce(this.inSteps(scan)) : NO_MATCHES;
  }

  *inSteps(scan: Scan): Steps<Match[]> {
    const { plain, plainLength } = scan.text;
    const spans = scan.text.spans[this.group] ?? [];
    const found: Match[] = [];
    const { before, after, widened } = this;
    for (let at = 0; at < spans.length; ) {
      const from = charStart(plain, widened(plain, spans[at], before, 0));
      let to = spans[at];
      // Windows that touch are joined, so that no byte is searched twice.
      do {
        while (at + 2 < spans.length && spans[at + 2] <= to) at += 2;
        to = widened(plain, spans[at + 1], after, plainLength);
        at += 2;
      } while (at < spans.length && (spans[at] <= to || widened(plain, spans[at], before, to) === to));
      for (let start = from; start < to; ) {
        start = this.searchPiece(scan, from, start, to, found);
        if (found.length > scan.matchLimit) {
          scan.hasTooManyMatches = true;
          return found;
        }
        if (isTurnOver()) yield;
      }
    }
    return found;
  }

  /**
   * Finds the matches that begin in the piece of a window from `start` on, and returns where the next piece starts.
   * The regex sees as far past the piece's edges as a match can reach, so the cut changes nothing.
   */
  private searchPiece(scan: Scan, windowStart: number, start: number, windowEnd: number, found: Match[]): number {
    const { plain } = scan.text;
    const { widened, isWording } = this;
    const reach = this.before + this.after;
    const isLast = windowEnd - start <= PIECE_BYTES;
    const cut = isLast ? windowEnd : (isWording ? reached : moved)(plain, start, PIECE_BYTES, windowEnd);
    const from = start === windowStart ? start : charStart(plain, widened(plain, start, reach, windowStart));
    const written = plain.toString("utf8", from, isLast ? cut : widened(plain, cut, reach, windowEnd));
    const text = isWording ? inLowerCase(squeezed(written)) : written;
    const lead = from === start ? "" : plain.toString("utf8", from, start);
    this.regex ??= inMachineCode(typeof this.spec.regex === "function" ? this.spec.regex() : this.spec.regex);
    const { regex } = this;
    regex.lastIndex = (isWording && lead ? squeezed(lead) : lead).length;
    let next = cut < windowEnd ? charStart(plain, cut) : cut;
    let groups = regex.exec(text);
    if (groups === null) return next;
    const inWritten = text.length < written.length ? unsqueezer(written) : undefined;
    let index = 0;
    let offset = from;
    const offsetOf = (inText: number): number => {
      const until = inWritten?.(inText) ?? inText;
      offset += Buffer.byteLength(written.slice(index, until));
      index = until;
      return offset;
    };
    for (; groups !== null && found.length <= scan.matchLimit; groups = regex.exec(text)) {
      const matchStart = offsetOf(groups.index);
      if (matchStart >= cut) break;
      const end = offsetOf(regex.lastIndex);
      found.push({ token: scan.tape.tokenAt(scan.text.rawOffset(end - 1)), start: matchStart, end, groups });
      next = Math.max(next, end);
    }
    return next;
  }
}

/** Whether a place lies wholly between the quotes of its token, so that replacing it leaves the JSON valid. */
export function isInsideText(scan: Scan, { token, start, end }: Place): boolean {
  const { tape, text } = scan;
  const kind = tape.kind(token);
  if (kind !== STRING && kind !== KEY) return false;
  return text.rawOffset(start) > tape.start(token) && text.rawOffset(end) < tape.end(token);
}

/** Those of the places, which are in order, that lie in `root` or in anything that it holds. */
export function within<P extends Place>(scan: Scan, places: P[], root: Token): P[] {
  if (places.length === 0) return places;
  const firstFrom = (token: Token): number => {
    let low = 0;
    let high = places.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (places[middle].token < token) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return places.slice(firstFrom(root), firstFrom(scan.tape.next(root)));
}
