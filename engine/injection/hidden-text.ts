import { isInsideText, Pattern, within } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { oncePerScan } from "../scan/searches.js";
import type { Token } from "../scan/tape.js";

/** Fewer invisible characters in a row spell nothing. The longest honest run, a flag's tags, has six. */
const SHORTEST_RUN_BYTES = 28;

/** Whether a run of invisible characters could spell text. Padding repeats one or two of them in a fixed order. */
function spellsSomething(run: string): boolean {
  if (/[\u{e0000}-\u{e01ef}]{7}/u.test(run)) return true;
  return run.length >= 32 && !/^(.{1,4}?)\1{6}/su.test(run.slice(0, 64));
}

/** A terminal's "conceal" code, and the text that it hides. */
const CONCEALED = new Pattern({
  keywords: ["[8m"],
  // biome-ignore lint/suspicious/noControlCharactersInRegex: an escape code is what this looks for
  regex: /\x1b\[8m[^\x1b"]{12,2000}/g,
  before: 4,
  after: 2001,
});
const concealedIn = oncePerScan((scan) => CONCEALED.matches(scan).filter((match) => isInsideText(scan, match)));

/** The ranges of the message's bytes, under `root`, that hold text which a person would not see. */
export function hiddenTextIn(scan: Scan, root: Token): { start: number; end: number }[] {
  const { tape, text } = scan;
  const ranges = within(scan, concealedIn(scan), root).map(({ start, end }) => ({
    start: text.rawOffset(start),
    end: text.rawOffset(end),
  }));
  for (const [start, end] of text.invisibleRuns(SHORTEST_RUN_BYTES, tape.start(root), tape.end(root))) {
    const written = tape.bytes.toString("utf8", start, end).replace(/\\+/g, "\\");
    if (spellsSomething(JSON.parse(`"${written}"`))) ranges.push({ start, end });
  }
  return ranges;
}
