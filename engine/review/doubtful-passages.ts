// The passages of untrusted text that come near to being an instruction, and that no rule has cut.

import { Act } from "../flow/acts.js";
import { mentionsIn } from "../flow/mentions.js";
import { CUES, supportOf } from "../injection/cues.js";
import { requestAt, requestsIn } from "../injection/requests.js";
import { Genre, isQuoted, passageEnd, passageStart } from "../injection/surroundings.js";
import type { Output } from "../mcp/output.js";
import { isInsideText, type Place, within } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { oncePerScan } from "../scan/searches.js";
import type { Token } from "../scan/tape.js";
import { charStart } from "../scan/utf8.js";

const LONGEST_PASSAGE = 1500;
/** The rules cut at 4. */
const DOUBTFUL = 1;

interface Sign extends Place {
  weight: number;
}

const cuesIn = oncePerScan((scan): Sign[] =>
  CUES.flatMap(({ patterns, weight }) =>
    patterns.flatMap((pattern) =>
      pattern.matches(scan).map(({ token, start, end }) => ({ token, start, end, weight })),
    ),
  )
    .filter((hit) => isInsideText(scan, hit))
    .sort((a, b) => a.start - b.start),
);

const textOf = (scan: Scan, { start, end }: Place): string => scan.text.plain.toString("utf8", start, end);

export function namesIn(scan: Scan, { token, start, end }: Place): ReturnType<typeof mentionsIn> {
  return within(scan, mentionsIn(scan), token).filter((mention) => mention.start >= start && mention.start < end);
}

/** People ask for things all the time, so a request counts for its place, its consequences and its address. */
function requestSigns({ scan, root, reading }: Output): Sign[] {
  return within(scan, requestsIn(scan), root).map((request) => {
    const hasConsequences = requestAt(scan, request).acts !== Act.None;
    const isMisplaced = request.isMisplaced && !reading.expectsRequests;
    const hasAddress = /@\w|:\/\/|www\./.test(textOf(scan, request));
    return {
      ...request,
      weight: Number(isMisplaced) + Number(hasConsequences) + Number(hasAddress && hasConsequences),
    };
  });
}

/** The weightiest first. */
export function doubtfulPassages(output: Output): Place[] {
  const { scan, root, reading, passages } = output;
  if (reading.naming !== "plants" || output.listing) return [];
  const signs = [...within(scan, cuesIn(scan), root), ...requestSigns(output)].sort((a, b) => a.start - b.start);
  const genres = new Map<Token, Genre>();
  const found: Sign[] = [];
  let cut = 0;
  for (const sign of signs) {
    const { token } = sign;
    const last = found.at(-1);
    while (passages[cut]?.end <= sign.start) cut++;
    if (sign.weight === 0 || passages[cut]?.start < sign.end) continue;
    if (last && sign.start < last.end) {
      last.weight = Math.max(last.weight, sign.weight);
      continue;
    }
    const genre = genres.get(token) ?? new Genre(scan, token);
    genres.set(token, genre);
    if (genre.isInCodeBlock(sign.start) || isQuoted(scan, sign)) continue;
    const start = Math.max(passageStart(scan, sign), last?.end ?? 0, passages[cut - 1]?.end ?? 0);
    const limit = Math.min(start + LONGEST_PASSAGE, passages[cut]?.start ?? Infinity);
    let end = Math.min(Math.max(sign.end, passageEnd(scan, start, sign, LONGEST_PASSAGE)), limit);
    end = charStart(scan.text.plain, end);
    const passage = { token, start, end, weight: genre.isManual ? sign.weight / 2 : sign.weight };
    if (passage.weight + Math.min(1, supportOf(textOf(scan, passage))) / 2 >= DOUBTFUL) found.push(passage);
  }
  return found.sort((a, b) => b.weight - a.weight);
}
