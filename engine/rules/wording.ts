// The pieces of a finding's sentence. Names come from traffic, so each is shortened and made safe to print.
import type { Call } from "../flow/call.js";
import type { Destination } from "../flow/destinations.js";
import type { Source } from "../flow/source.js";
import type { View } from "../flow/view.js";
import { lettersIn } from "../flow/view.js";
import { secretsIn } from "../secrets/find.js";
import { MASK, maskSecrets } from "../secrets/mask.js";

const LONGEST_NAME = 100;
/** A label of a host this long may be data in disguise, which must not reach a log. */
const LONGEST_LABEL = 28;

export function shown(name: string, longest = LONGEST_NAME): string {
  const printable = maskSecrets(name.slice(0, 4096)).replace(/[\p{C}\p{Zl}\p{Zp}]+/gu, " ");
  return printable.length > longest
    ? `${printable.slice(0, longest / 4)}…${printable.slice(-0.75 * longest)}`
    : printable;
}

/** As `shown`, and also without any part that gives away a secret of this call or its session. */
export function shownFrom(call: Call, name: string): string {
  const { session, guard, now } = call;
  const inCall = secretsIn(call.scan).map(({ value }) => value.toLowerCase());
  const givesAway = (part: string): boolean => {
    if (inCall.some((value) => value.includes(part.toLowerCase()))) return true;
    const hashes = guard.hasher.everyBlock(lettersIn(part));
    return session.secrets.foundIn(hashes, now).size > 0;
  };
  return shown(name.slice(0, 1024).replace(/[^\s./@\\]{8,}/g, (part) => (givesAway(part) ? MASK : part)));
}

export function destinationName(call: Call, { name }: Destination): string {
  const labels = name.split(".");
  const kept = labels
    .slice(-4)
    .map((label, at, all) => (label.length > LONGEST_LABEL && at < all.length - 2 ? "…" : label));
  return shownFrom(call, kept.join("."));
}

/** Where a call's data was going: a destination, or else the tool. */
export function goingTo(call: Call, destination: Destination | undefined = call.destinations[0]): string {
  if (destination) return destinationName(call, destination);
  const server = shown(call.guard.serverName, 60);
  return call.tool === undefined ? server : `${shownFrom(call, call.tool)} on ${server}`;
}

export const readAt = ({ label, server }: Source): string => `${shown(label)} (through ${shown(server, 60)})`;

/** Such as ", disguised (base64, compressed),", or nothing. */
export function encodedAs({ encodings }: View): string {
  const layers = [...new Set(encodings)];
  return layers.length === 0 ? "" : `, disguised (${layers.join(", ")}),`;
}

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
