// Compiling the large regexes is most of what a guard's first results wait for.
import { plainText } from "./alphabet.js";

/** On a shorter text V8 first compiles a regex for its interpreter, which takes three times as long as machine code. */
const LONG_TEXT = "#".repeat(1000);

export function inMachineCode(regex: RegExp): RegExp {
  regex.test(LONG_TEXT);
  return regex;
}

/** Old forms of Cyrillic letters are lower case already, and only their capitals show which letters they are. */
export const inLowerCase = (text: string): string =>
  text.replace(/[\u1c80-\u1c88]/g, (letter) => letter.toUpperCase()).toLowerCase();

/** A regex for plain text that is `inLowerCase`. It compiles in a quarter of the time of one that ignores case. */
export function forLowerCase(source: string, flags?: string): RegExp {
  const lowered = plainText(source).replace(/\\.|[^\\]+/gs, (part) => (part[0] === "\\" ? part : part.toLowerCase()));
  return new RegExp(lowered, flags);
}
