// Makes words from traffic fit to store and to print: with no secret in any encoding, and nothing invisible.
import type { Call } from "../flow/call.js";
import { View } from "../flow/view.js";
import type { Output } from "../mcp/output.js";
import { Decoder } from "../scan/decode.js";
import { Scan } from "../scan/scan.js";
import { oncePerScan } from "../scan/searches.js";
import { squeezed } from "../scan/spacing.js";
import { BLOCK } from "../state/hasher.js";
import { looksRandom, secretsIn } from "./find.js";
import { MASK, maskByWord, maskSecrets } from "./mask.js";
import { personalDataIn } from "./personal.js";

/** Far more than a quote shows, so that a secret which starts in the quote is seen whole. */
const EXAMINED = 4096;
const MAX_CREDENTIALS = 100;
const WORD = /\S{8,}/g;
const OPAQUE = /(?:[\w+/=-]|%[\da-f]{2}){16,}/gi;
/** A password on a command line may be any word. */
const PASSWORD_OPTION =
  /((?:^|\s)(?:--?[\w-]{0,30}(?:token|key|secret|pass(?:word)?)[= ]|(?:-u|--user)[= ]?['"]?[^\s:]{1,60}:|sshpass -p ?)|\b(?:mysql\w{0,9}|mariadb)\s[^\n;|&]{0,200}?(?<=\s)-p|:\/\/[^\s:/@]{0,100}:(?=[^\s/]{1,200}@)|\b\w{0,30}(?:password|passwd|secret|token)=)(?:'[^']*'|"[^"]*"|(?:(?!;\s)[^\s@'"])+)/gi;

/** Unicode's tags are spelled out, since they are what the model read. Other such runs could be a code for anything. */
function asModelReads(text: string): string {
  // JSON inside a result's text may escape any character.
  return text
    .replace(/\\{1,64}u([\da-f]{4})/gi, (_, unit) => String.fromCharCode(Number.parseInt(unit, 16)))
    .replace(/[\u{e0020}-\u{e007e}]/gu, (tag) => String.fromCharCode((tag.codePointAt(0) ?? 0) - 0xe0000))
    .replace(/\p{Default_Ignorable_Code_Point}+/gu, (run) => (run.length > 6 ? "[invisible characters]" : ""))
    .replaceAll("\x1b", "␛")
    .replace(/(?!\n)[\p{C}\p{Zl}\p{Zp}]/gu, " ");
}

/** A set of the blocks of letters that a message's secrets are made of. */
const secretBlocksOf = oncePerScan((scan) => {
  const { tape, text } = Scan.ofValue([...new Set(secretsIn(scan).map(({ value }) => value))]);
  const blocks = new Set<string>();
  for (let token = 1; token < tape.count; token++) {
    const end = token + 1 < tape.count ? tape.firstLetter(token + 1) : text.letterCount;
    for (let at = tape.firstLetter(token); at + BLOCK <= end; at += BLOCK)
      blocks.add(text.letters.toString("latin1", at, at + BLOCK));
  }
  return [blocks];
});

/** Whether some reading of a text holds a secret: one that shows by its shape, or one of this message or session. */
function givesAway({ scan, session, guard, now }: Call | Output, text: string): boolean {
  const blocks = secretBlocksOf(scan).at(0);
  const decoder = new Decoder();
  const readings = [text, ...decoder.decode(Buffer.from(text)).map((layer) => layer.text)];
  const holdsKnown = ({ letters, hashes }: View): boolean =>
    session.secrets.foundIn(hashes, now).size > 0 ||
    hashes.some((_, at) => blocks?.has(letters.toString("latin1", at, at + BLOCK)));
  return (
    decoder.incomplete ||
    readings.some((reading) => {
      const read = Scan.ofValue(reading);
      const views = new View(guard.hasher, read.lettersOf(0), [], undefined).withDisguises();
      return secretsIn(read).length > 0 || views.some(holdsKnown);
    })
  );
}

/** What is secret by its role, whatever it looks like. */
function credentialsOf(subject: Call | Output): string[] {
  if (!("fields" in subject)) return [];
  const given = subject.fields.filter(({ role }) => role === "credential").map(({ value }) => value);
  return [subject.credential ?? "", ...given].filter((value) => value.length >= 4);
}

/** `text`, which came from the subject's message, with its secrets masked. It is empty if that cannot be made sure. */
export function quotable(subject: Call | Output, text: string): string {
  const credentials = credentialsOf(subject);
  if (credentials.length > MAX_CREDENTIALS) return "";
  try {
    subject.session.secrets.hasAny(subject.now);
  } catch {
    // The state cannot be read. The finding must stand all the same.
    return "";
  }
  const opening = asModelReads(squeezed(text).slice(0, EXAMINED));
  const personal = personalDataIn(Scan.ofValue(opening), 0).map(({ value }) => value);
  const masked = [...credentials, ...personal]
    .reduce((rest, value) => rest.replaceAll(value, MASK), maskSecrets(maskSecrets(opening, subject.scan)))
    .replace(PASSWORD_OPTION, `$1${MASK}`)
    .replace(OPAQUE, (run) => (run.split("/").some(looksRandom) ? "[encoded]" : run))
    .trim();
  const byWord = maskByWord(masked, WORD, (part) => givesAway(subject, part));
  // What is left of a secret that was spread over several words is too short to be recognised.
  return byWord !== masked && givesAway(subject, masked.replace(WORD, " ")) ? MASK : byWord;
}
