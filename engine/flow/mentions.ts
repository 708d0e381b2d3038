// Finds the hosts, mail addresses and links that a text names. It works on bytes, because a page can name hundreds.

import { keywordGroup } from "../scan/keywords.js";
import type { Place } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { searchOf } from "../scan/searches.js";
import { isTurnOver, type Steps } from "../scan/steps.js";
import type { Token } from "../scan/tape.js";

export interface Mention extends Place {
  isMail: boolean;
  /** Where the scheme or the user name starts, else `start`. */
  prefixStart: number;
  /** Where the link that the host is part of ends, else `end`. */
  linkEnd: number;
}

/** A name without a scheme, `www.` or `@` counts as a host only with one of these endings. */
const ENDINGS =
  "com org net edu gov info biz io co ai app dev xyz top site online cloud tech link live shop store club page me tv " +
  "cc ws tk ml ga cf gq us uk de fr ru cn jp br eu nl ch ca au es ly to onion example invalid";
const GROUP = keywordGroup(["://", "@", "www.", ...ENDINGS.split(" ").map((ending) => `.${ending}`)]);

/** Packs a short word into a number, in any case. Source code is full of `.toString`, so no string is built. */
function packed(text: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = (Math.imul(value, 37) + (text[at] | 32)) | 0;
  return value;
}
const BARE_ENDINGS = new Set(ENDINGS.split(" ").map((ending) => packed(Buffer.from(ending), 0, ending.length)));

const [HOST, MAILBOX, LINK, PUNCTUATION] = [1, 2, 4, 8];
const KINDS = new Uint8Array(256).fill(LINK, 33, 127).fill(LINK, 128);
for (const char of "\"'`<>\\") KINDS[char.charCodeAt(0)] = 0;
KINDS.fill(HOST | MAILBOX | LINK, 48, 58)
  .fill(HOST | MAILBOX | LINK, 65, 91)
  .fill(HOST | MAILBOX | LINK, 97, 123);
for (const char of ".-_") KINDS[char.charCodeAt(0)] |= HOST | MAILBOX;
for (const char of "+%") KINDS[char.charCodeAt(0)] |= MAILBOX;
for (const char of ".,;:!?*/") KINDS[char.charCodeAt(0)] |= PUNCTUATION;

const [DOT, SLASH, COLON, AT] = [46, 47, 58, 64];
const LONGEST_HOST = 255;
const LONGEST_LINK = 4096;

function runEnd(text: Buffer, from: number, limit: number, kind: number): number {
  let at = from;
  while (at < limit && (KINDS[text[at]] & kind) !== 0) at++;
  return at;
}

function runStart(text: Buffer, from: number, limit: number, kind: number): number {
  let at = from;
  while (at > limit && (KINDS[text[at - 1]] & kind) !== 0) at--;
  return at;
}

/** A link in prose ends before the sentence's punctuation, and before a bracket that it did not open. */
export function linkEnd(text: Buffer, from: number, limit: number): number {
  let end = from;
  for (let open = 0; end < limit && (KINDS[text[end]] & LINK) !== 0 && text[end] !== 35; end++) {
    if (text[end] === 40 || text[end] === 91) open++;
    else if ((text[end] === 41 || text[end] === 93) && --open < 0) break;
  }
  return runStart(text, end, from, PUNCTUATION);
}

function withoutWww(text: Buffer, start: number): number {
  const isWww = (text[start] & text[start + 1] & text[start + 2] & 95) === 87 && text[start + 3] === DOT;
  return isWww ? start + 4 : start;
}

/** The mention whose host is the run of host characters from `start` to `runsTo`, if it is one. */
function mentionAt(scan: Scan, token: Token, start: number, runsTo: number, linkFloor: number): Mention | undefined {
  const { plain, plainLength } = scan.text;
  let end = runsTo;
  while (end > start && plain[end - 1] < 48) end--;
  let dot = end - 1;
  while (dot > start && plain[dot] !== DOT) dot--;
  const hasScheme = start > 2 && plain[start - 1] === SLASH && plain[start - 2] === SLASH && plain[start - 3] === COLON;
  if (end === start || end - start > LONGEST_HOST || (plain[runsTo] === AT && !hasScheme)) return undefined;
  if (!hasScheme && dot <= start) return undefined;

  let prefixStart = start;
  let isMail = false;
  if (hasScheme) {
    prefixStart = runStart(plain, start - 3, Math.max(0, start - 16), HOST);
  } else if (plain[start - 1] === AT) {
    prefixStart = runStart(plain, start - 1, Math.max(0, start - 65), MAILBOX);
    // After a scheme or a password, the `@` ends a URL's user name.
    const before = plain[prefixStart - 1];
    const isUserName = before === SLASH || (before === COLON && plain[runsTo] === SLASH);
    isMail = prefixStart < start - 1 && !isUserName;
  } else if (withoutWww(plain, start) === start) {
    if (!BARE_ENDINGS.has(packed(plain, dot + 1, end))) return undefined;
  }
  if (isMail) return { token, start: prefixStart, end, isMail, prefixStart, linkEnd: end };
  // A host inside another link, as in a redirect, is named but starts no link of its own.
  const linkLimit = start < linkFloor ? end : Math.min(plainLength, end + LONGEST_LINK);
  return { token, start: withoutWww(plain, start), end, isMail, prefixStart, linkEnd: linkEnd(plain, end, linkLimit) };
}

export const mentionsIn = searchOf(function* (scan): Steps<Mention[]> {
  const { tape, text } = scan;
  const { plain, plainLength } = text;
  const spans = text.spans[GROUP] ?? [];
  const mentions: Mention[] = [];
  let at = 0;
  let linkFloor = 0;
  let token = 0;
  let tokenEnd = 0;
  for (let span = 0; span < spans.length; span += 2) {
    // A keyword ends inside its host, or just before it.
    at = runStart(plain, Math.max(at, spans[span]), at, HOST);
    while (at <= spans[span + 1] && at < plainLength) {
      const end = runEnd(plain, at, plainLength, HOST);
      if (at >= tokenEnd) {
        token = tape.tokenAt(text.rawOffset(at));
        tokenEnd = token + 1 < tape.count ? text.plainOffset(tape.start(token + 1)) : plainLength;
      }
      const mention = end - at > 2 ? mentionAt(scan, token, at, end, linkFloor) : undefined;
      if (mention) {
        mentions.push(mention);
        linkFloor = Math.max(linkFloor, mention.linkEnd);
      }
      at = end + 1;
      if (isTurnOver()) yield;
    }
  }
  return mentions;
});
