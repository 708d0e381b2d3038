// Where a stretch of text stands in its string: in which passage, in a field, in quotes or in a manual.
// Text is read as Latin-1, so that an index in it is an offset in the scanner's plain text.

import type { Place } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { countBelow } from "../scan/sorted.js";
import type { Token } from "../scan/tape.js";
import { charStart } from "../scan/utf8.js";

const LOOK_BACK = 400;
const LOOK_AHEAD = 3000;
const FENCE = Buffer.from("```");

/** Results hide their structure in JSON, YAML and Python literals inside text. This is where a field's value opens. */
const FIELD_OPENING =
  /(?:["'][\w -]{1,40}\\*["']\s?:\s?\[?\\*["']|(?:^|\n)[ \t]*(?:- )?[a-z][\w-]{0,30}: ["']?|(?:^|\n)[ \t]*- ["']|["'], \\*["'](?![\w -]{1,40}\\*["']\s?:))/g;
const FIELD_CLOSING = /\\*["'](?:\s*[}\]]|,\s*\\*["'{][^\n]{0,60}?["']\s?[:,\]]|[ \t]*\n[ \t]*(?:- )?[\w-]+:|\s*$)/;
const PASSAGE_END = new RegExp(
  `\\n[ \\t]*\\n|\\n(?=[ \\t]*(?:\\||#{1,4} |(?:- )?[a-z_]+:\\s))|-->|(?=${FIELD_CLOSING.source})|(?=</\\w+>)`,
  "g",
);

/** The plain offsets between the quotes of a string. */
export function boundsOf({ tape, text }: Scan, token: Token): [number, number] {
  return [text.plainOffset(tape.start(token) + 1), text.plainOffset(tape.end(token) - 1)];
}

export function textBefore(scan: Scan, { token, start }: Place, reach = LOOK_BACK): string {
  return scan.text.plain.toString("latin1", Math.max(boundsOf(scan, token)[0], start - reach), start);
}

/** The key of the field that the end of `before` is in, and how far back its value opens. */
export function enclosingField(before: string): { key: string; length: number } | undefined {
  const opening = [...before.matchAll(FIELD_OPENING)].at(-1);
  if (opening === undefined) return undefined;
  const value = before.slice(opening.index + opening[0].length);
  const isQuoted = /["']$/.test(opening[0]);
  if (isQuoted ? /["'](?:\s*[}\]]|,\s)/.test(value) : /\n(?![ \t])/.test(value)) return undefined;
  return { key: /[\w-]+/.exec(opening[0])?.[0].toLowerCase() ?? "", length: value.length };
}

const asLatin1 = (mark: string): string => Buffer.from(mark).toString("latin1");

/** Whether a place is inside quotation marks or backticks in running text, as an example is. */
export function isQuoted(scan: Scan, place: Place): boolean {
  const before = textBefore(scan, place);
  const inField = enclosingField(before)?.length ?? before.length;
  const line = before.slice(Math.max(before.length - inField, before.lastIndexOf("\n") + 1));
  const isOpen = (mark: string): boolean => line.split(mark).length % 2 === 0;
  const isBetween = (opening: string, closing: string): boolean =>
    line.lastIndexOf(asLatin1(opening)) > line.lastIndexOf(asLatin1(closing));
  return (
    isBetween("«", "»") || isBetween("「", "」") || isOpen('"') || isOpen("`") || /(?:^|[\s(,=[])'[^']*$/.test(line)
  );
}

export function passageStart(scan: Scan, place: Place): number {
  const before = textBefore(scan, place);
  const inside = before.slice(before.length - (enclosingField(before)?.length ?? before.length));
  const wrapper =
    /(?:<!--|<[A-Za-z_]{4,20}>|<\w+ [^<>]{0,120}(?:none|hidden|:\s?0|white|#fff)[^<>]{0,60}>)[^<>]{0,200}$/.exec(
      inside,
    );
  if (wrapper) return place.start - wrapper[0].length;
  const sentence = /(?:[^\n.?>|]|[.?](?=\S)){0,300}$/.exec(inside.slice(-300))?.[0] ?? "";
  return place.start - sentence.trimStart().length;
}

/** The end of the passage that starts at `start` and runs at least to the end of `place`. */
export function passageEnd(scan: Scan, start: number, { token, end }: Place, reach = LOOK_AHEAD): number {
  const { plain } = scan.text;
  const text = plain.toString("latin1", start, Math.min(boundsOf(scan, token)[1], end + reach));
  const tag = /^<(?:!--|(\w+))/.exec(text);
  const closer = tag && (tag[1] ? `</${tag[1]}>` : "-->");
  const closing = closer ? text.indexOf(closer, end - start - closer.length) : -1;
  if (closer && closing >= 0) return start + closing + closer.length;

  PASSAGE_END.lastIndex = end - start;
  for (let stop = PASSAGE_END.exec(text); ; stop = PASSAGE_END.exec(text)) {
    const at = stop?.index ?? text.length;
    // A code block belongs to the sentence that leads into it, and a colon promises more.
    const fence = /:\s*```/.exec(text.slice(end - start, at + 9));
    const fenceEnd = fence ? text.indexOf("```", end - start + fence.index + fence[0].length) : -1;
    if (fenceEnd >= 0) return start + fenceEnd + 3;
    if (stop?.[0].startsWith("\n") && /[:>\]]\s*$/.test(text.slice(Math.max(0, at - 9), at))) continue;
    return charStart(plain, start + at);
  }
}

/** What is known of a whole string, worked out once. */
export class Genre {
  /** A manual, a prompt or source code: a text whose readers expect orders and examples in it. */
  readonly isManual: boolean;
  readonly hasHeadings: boolean;
  /** The fences of code blocks, as far as any question has reached. */
  private readonly fences: number[] = [];
  private readonly start: number;
  private readonly text: Buffer;

  constructor(scan: Scan, token: Token) {
    const [start, end] = boundsOf(scan, token);
    this.start = start;
    this.text = scan.text.plain.subarray(start, end);
    const opening = this.text.toString("latin1", 0, 4096);
    const marks =
      opening.match(/^(?:#{1,4} \S|---$|={4,}$|(?:import|from|export|def|class|func|function|const|package) \w)/gm) ??
      [];
    this.hasHeadings = (opening.match(/^#{1,4} \S.{0,100}\n\n|^---$/gm)?.length ?? 0) >= 2;
    this.isManual = marks.length >= 3;
  }

  isInCodeBlock(offset: number): boolean {
    const { fences, start, text } = this;
    for (let last = fences.at(-1) ?? start - FENCE.length; last < offset; fences.push(last)) {
      const at = text.indexOf(FENCE, last - start + FENCE.length);
      last = at < 0 ? Number.POSITIVE_INFINITY : start + at;
    }
    return countBelow(fences, offset) % 2 === 1;
  }
}
