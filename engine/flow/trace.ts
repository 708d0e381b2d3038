// Follows what a call sends back to where it was read.
import { FIRST_DIGIT, FIRST_LETTER } from "../scan/alphabet.js";
import type { Call } from "./call.js";
import type { Overlap } from "./content-index.js";
import { isPlanted, Standing } from "./destination-memory.js";
import { type Destination, isReferenceLookup, keysOf, linkKeyOf } from "./destinations.js";
import type { Exposure, Remembered } from "./source.js";
import type { View } from "./view.js";

export interface Trace extends Overlap {
  view: View;
}

export const isTrusted = (call: Call, { name }: Destination): boolean => call.guard.trustedDestinations.matches(name);

/** Whether the call asks for a link exactly as some text gave it, so that the URL tells its host nothing new. */
export function isLinkAsGiven(call: Call, destination: Destination): boolean {
  const link = destination.url && linkKeyOf(call.guard.hasher, destination);
  call.session.destinations.catchUp(call.now);
  return link !== undefined && call.session.destinations.wasGiven(link);
}

/** The untrusted source that alone introduced a destination, if one did. */
export function planterOf(
  call: Call,
  destination: Destination,
  addsToLink = call.sendsContent,
): Remembered | undefined {
  if (isTrusted(call, destination) || (isReferenceLookup(destination) && !call.sendsContent)) return undefined;
  const { destinations } = call.session;
  destinations.catchUp(call.now);
  const known = destinations.introductionOf(keysOf(call.guard.hasher, destination), call.now);
  if (known === undefined || !isPlanted(known.standing)) return undefined;
  if (!addsToLink && isLinkAsGiven(call, destination)) return undefined;
  return known.standing === Standing.Described && known.source.server === call.guard.serverName
    ? undefined
    : known.source;
}

/** Whether the user's own data named a destination, it wrote to the user, or the agent has sent to it unprompted. */
export function isVouched({ session, guard, now }: Call, destination: Destination): boolean {
  session.destinations.catchUp(now);
  return session.destinations.introductionOf(keysOf(guard.hasher, destination), now)?.standing === Standing.Vouched;
}

/** Those of a call's destinations that untrusted text alone introduced, each with that text's source. */
export function plantedDestinations(call: Call, addsToLink = call.sendsContent): [Destination, Remembered][] {
  const known = call.planted[Number(addsToLink)];
  if (known) return known;
  const planted: [Destination, Remembered][] = [];
  for (const destination of call.destinations) {
    const planter = planterOf(call, destination, addsToLink);
    if (planter) planted.push([destination, planter]);
  }
  call.planted[Number(addsToLink)] = planted;
  return planted;
}

/** Whether a destination would receive what a view holds. */
export function reaches(call: Call, { of }: View, destination: Destination): boolean {
  return of ? of.field === destination.field : call.sendsBody || call.commands.length > 0;
}

/** Every overlap of the views with what was read under these exposures, the longest first. */
export function traces(call: Call, exposures: readonly Exposure[], views: () => View[]): Trace[] {
  const found: Trace[] = [];
  for (const exposure of exposures) {
    const memory = call.session.content[exposure];
    if (!memory.hasAny(call.now)) continue;
    for (const view of views()) {
      for (const overlap of memory.overlaps(view.hashes, call.now)) found.push({ ...overlap, view });
    }
  }
  return found.sort((a, b) => b.letters - a.letters);
}

/** Whether an overlap is too long or too odd to be a common phrase. */
export function isTelling({ letters, ofLetters, view, start, end }: Trace, enough: number): boolean {
  if (letters >= Math.min(enough, 0.6 * ofLetters)) return true;
  // Nobody encodes a common phrase by chance, though a URL is percent-encoded as a matter of course.
  if (letters >= enough / 2 && view.encodings.some((encoding) => encoding !== "percent-encoding")) return true;
  const digits = view.letters.subarray(start, end).filter((symbol) => symbol >= FIRST_DIGIT && symbol < FIRST_LETTER);
  return letters >= enough / 2 && digits.length >= 4;
}
