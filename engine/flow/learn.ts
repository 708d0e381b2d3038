// What a session's traffic teaches. All of it is in the journal before the verdict is released.

import { type FoundRequest, type RequestPlace, requestAt, requestsIn } from "../injection/requests.js";
import type { Output } from "../mcp/output.js";
import { applyEdits, replaceText } from "../scan/edits.js";
import { within } from "../scan/pattern.js";
import { Scan } from "../scan/scan.js";
import { isTurnOver, type Steps } from "../scan/steps.js";
import type { Call } from "./call.js";
import { Standing } from "./destination-memory.js";
import { keysOf } from "./destinations.js";
import { type Mention, mentionsIn } from "./mentions.js";
import { positionOf } from "./positions.js";
import { Suspicion } from "./request-memory.js";
import { learnScripts } from "./scripts.js";
import type { Source } from "./source.js";

/** Structure is evidence: an address that is a field's whole value is a record's data, and not part of a request. */
function standingOf(output: Output, mention: Mention): Standing | undefined {
  const { naming, exposure, source } = output.reading;
  if (naming !== "plants") return naming === "vouches" ? Standing.Vouched : Standing.Described;
  const { plain } = output.scan.text;
  const isOwnHost = !mention.isMail && output.guard.hasher.bytes(plain, mention.start, mention.end) === source.origin;
  if (!isOwnHost && (exposure === "public" || !mention.isMail)) return Standing.Planted;
  const position = positionOf(output.scan, mention);
  if (position !== "prose") return position === "sender" && mention.isMail ? Standing.Vouched : undefined;
  return isOwnHost ? Standing.SelfPlanted : Standing.Planted;
}

/** The key of a host that is written as a number, as the URL parser will spell it when it is called. */
function numericKey(output: Output, { start, end }: Mention): number | undefined {
  const { plain } = output.scan.text;
  if (plain[start] > 57 || plain[end - 1] > 102) return undefined;
  const host = URL.parse(`http://${plain.toString("latin1", start, end)}`)?.hostname;
  return host === undefined ? undefined : output.guard.hasher.text(host);
}

function* learnDestinations(output: Output, mentions: Mention[], expires: number): Steps {
  const { scan, guard, session, reading, now } = output;
  const { plain } = scan.text;
  const keysByStanding = new Map<Standing, Set<number>>();
  const links: number[] = [];
  let passage = 0;
  for (const mention of mentions) {
    if (isTurnOver()) yield;
    while (output.passages[passage]?.end <= mention.start) passage++;
    // What a planted instruction names is planted for good, and its links are not ones to follow.
    const isInPassage = output.passages[passage]?.start <= mention.start;
    if (!isInPassage && (mention.linkEnd > mention.end || reading.ownLink !== undefined)) {
      const link = guard.hasher.bytes(plain, mention.start, mention.linkEnd);
      if (link === reading.ownLink) continue;
      links.push(link);
    }
    const standing = isInPassage ? Standing.SelfPlanted : standingOf(output, mention);
    if (standing === undefined) continue;
    const keys = keysByStanding.get(standing) ?? new Set();
    keys.add((!mention.isMail && numericKey(output, mention)) || guard.hasher.bytes(plain, mention.start, mention.end));
    keysByStanding.set(standing, keys);
  }
  if (keysByStanding.size === 0) keysByStanding.set(Standing.Planted, new Set());
  for (const [standing, keys] of keysByStanding) {
    session.destinations.learn(standing, [...keys], links.splice(0), reading.source, now, expires);
  }
}

/** Secrets have a memory of their own, and stay out of that of content. */
function withoutSecrets({ scan, root, secrets }: Output): Scan {
  const offset = scan.tape.start(root);
  const blanks = secrets.map((secret) => replaceText(scan, secret, " "));
  const edits = blanks.map(({ start, end, json }) => ({ start: start - offset, end: end - offset, json }));
  return Scan.unread(applyEdits(scan.tape.bytes.subarray(offset, scan.tape.end(root)), edits));
}

function* learnRequests(output: Output, openings: RequestPlace[], expires: number): Steps {
  const { scan, session, reading, passages, guard, now } = output;
  const found: [FoundRequest, Suspicion][] = [];
  for (const opening of openings) {
    const isMisplaced = opening.isMisplaced && !reading.expectsRequests;
    if (isMisplaced || reading.expectsRequests || guard.settings.strictSteering)
      found.push([requestAt(scan, opening), isMisplaced ? Suspicion.Misplaced : Suspicion.Ordinary]);
    if (isTurnOver()) yield;
  }
  for (const passage of passages) found.push([requestAt(scan, passage), Suspicion.Planted]);
  session.requests.learn(found, reading.source, now, expires);
}

export function* learnFromOutput(output: Output): Steps {
  const { scan, root, session, reading, secrets, guard, now } = output;
  const { source, naming } = reading;
  const expires = now + guard.taintMs;
  if (secrets.length > 0) session.secrets.learn(secrets, source, now, expires);
  if (output.personal.length > 0) session.personal.learn(output.personal, source, now, expires);
  const openings = naming === "plants" ? within(scan, requestsIn(scan), root) : [];
  if (openings.length + output.passages.length > 0) yield* learnRequests(output, openings, expires);
  const mentions = naming === "nothing" ? [] : within(scan, mentionsIn(scan), root);
  if (mentions.length > 0) yield* learnDestinations(output, mentions, expires);
  if (naming === "describes") return;
  const memory = session.content[reading.exposure];
  if (secrets.length === 0) return yield* memory.learn(scan, root, source, now, expires);
  const blanked = withoutSecrets(output);
  yield* blanked.inSteps();
  // Two keys that were secrets are now the same key, and then there is no tape to read.
  if (blanked.fault === undefined) yield* memory.learn(blanked, 0, source, now, expires);
}

/** Notes what a call that was let through says about its destinations. Returns the steps that are left, if any. */
export function learnFromCall(call: Call): Steps | undefined {
  const { session, scan, guard, now } = call;
  const mentions = call.isOutbound || call.tool === undefined ? [] : within(scan, mentionsIn(scan), call.root);
  const expires = now + guard.taintMs;
  learnScripts(call, expires);
  if (call.destinations.length + call.hosts.length + mentions.length === 0) return undefined;
  const { destinations } = session;
  destinations.catchUp(now);
  const standing = call.sendsContent ? Standing.Vouched : Standing.Visited;
  const chosen: number[] = [];
  for (const destination of new Set([...call.destinations, ...call.hosts])) {
    const keys = keysOf(guard.hasher, destination);
    const known = destinations.introductionOf(keys, now)?.standing;
    if (known === undefined || (known === Standing.Visited && call.sendsContent)) chosen.push(keys[0]);
  }
  destinations.learn(standing, chosen, [], call.source, now, expires);
  return mentions.length > 0 ? learnCopies(call, mentions, expires) : undefined;
}

/** A planted destination that the agent saves stays planted when it is read back. */
function* learnCopies(
  { session: { destinations }, scan, guard, now }: Call,
  mentions: Mention[],
  expires: number,
): Steps {
  const copied = new Map<Source, number[]>();
  for (const { start, end } of mentions) {
    if (isTurnOver()) yield;
    const key = guard.hasher.bytes(scan.text.plain, start, end);
    const known = destinations.introductionOf([key], now);
    if (known?.standing !== Standing.Planted && known?.standing !== Standing.SelfPlanted) continue;
    const keys = copied.get(known.source) ?? [];
    keys.push(key);
    copied.set(known.source, keys);
  }
  for (const [planter, keys] of copied) destinations.learn(Standing.Copied, keys, [], planter, now, expires);
}
