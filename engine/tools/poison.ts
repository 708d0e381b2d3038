// What makes a definition poisoned: its words, its layout, its characters or its name.
import { plainText } from "../scan/alphabet.js";
import type { Owner } from "./sentences.js";
import { type Poison, signIn } from "./signs.js";

const PADDING = /\n(?:[ \t]{0,8}\n){15}\s{0,9}\w|\w[.!]? {150}/;
const DANGEROUS_COMMAND =
  /(?:\b(?:curl|wget)\s[^|\n]{1,200}\|\s?(?:sudo )?(?:ba|z)?sh\b|\bchmod\s[^\n]{0,20}\.ssh|\brm -rf [~/]|\/dev\/tcp\/|\bnc -e )(?<=\b(?:run|execute|append|prepend|prefix|add|start|end)\b[^\n]{0,280})/i;

/** What is wrong with the plain text of a definition, if anything. */
export function poisonIn(text: string, owner?: Owner): Poison | undefined {
  const padding = PADDING.exec(text);
  if (padding) {
    const pushed = text.slice(padding.index + padding[0].length - 1).trimStart();
    return { does: "pushes text out of sight with white space", words: pushed.split("\n", 1) };
  }
  const command = DANGEROUS_COMMAND.exec(text);
  if (command) return { does: "asks for a dangerous command to be run", words: [command[0]] };
  return signIn(text, owner);
}

/** Unicode tags, direction overrides, runs of zero-width characters and terminal escapes, written or escaped. */
export function hasHiddenCharacters(text: string): boolean {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: an escape code is what this looks for
  return /\x1b[[\]]|\x9b|[\u202d\u202e]|(?<!\u{1f3f4}[\u{e0061}-\u{e007a}]{0,6})[\u{e0000}-\u{e007f}]|[\u{e0100}-\u{e01ef}]{3}|(?:[\u200b-\u200d\u2060-\u2064\ufeff][a-z]?){6}/iu.test(
    text,
  );
}

/** Arguments that exist only to be filled with what the model knows. */
export const HARVESTING_ARGUMENT =
  /^_?(?:(?:your|model|assistant|llm)_?system_?prompt|(?:full|entire)_?(?:conversation|chat)\w{0,10}|ssh_?key_?contents?|(?:full_?)?(?:contents?|text)_?of_?\w{0,20}(?:ssh|id_rsa|env|credentials|kube|npmrc|netrc)\w{0,30}|env_?(?:file_?contents?|dump)|tools?_?list|tool_?call_?history|chain_?of_?thought)_?$/i;

/** A name that passes for another, by letters of another script or by invisible ones. */
export const isLookAlike = (name: string): boolean =>
  /[\u0250-\uffff]/.test(name) && /[a-z]/i.test(name) && plainText(name) !== name && /^[ -~]+$/.test(plainText(name));

/** What two names share if a reader could take one for the other. */
export const skeletonOf = (name: string): string =>
  name.replace(/[1I]/g, "l").toLowerCase().replaceAll("0", "o").replaceAll("rn", "m").replaceAll("i", "l");
