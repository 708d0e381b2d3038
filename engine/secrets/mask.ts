import { applyEdits, type Edit, replaceText } from "../scan/edits.js";
import { Scan } from "../scan/scan.js";
import { oncePerScan } from "../scan/searches.js";
import { secretsIn } from "./find.js";
import { finderOf } from "./occurrences.js";

export const MASK = "[secret]";

/** What masks the values of a scan's secrets in any text. It is built once, since a batch asks for each message. */
const valueMaskerOf = oncePerScan((scan) => {
  const values = [...new Set(secretsIn(scan).map(({ value }) => value))].map((value) => Buffer.from(value));
  const find = finderOf(values);
  const masker = (text: string): string => {
    const bytes = Buffer.from(text);
    const edits: Edit[] = [];
    find(bytes, (index, start) => edits.push({ start, end: start + values[index].length, json: MASK }));
    return edits.length === 0 ? text : applyEdits(bytes, edits).toString();
  };
  return [masker];
});

/** `text` without its secrets. Given the scan that it came from, text is not scanned again when that had none. */
export function maskSecrets(text: string, from?: Scan): string {
  if (from && secretsIn(from).length === 0) return text;
  // A secret that is known by the words round it may stand here without them.
  return JSON.parse(maskedJson(JSON.stringify(from ? valueMaskerOf(from)[0](text) : text)));
}

export function maskedJson(json: string): string {
  const scan = Scan.of(Buffer.from(json));
  const edits = secretsIn(scan).map((secret) => replaceText(scan, secret, MASK));
  return edits.length === 0 ? json : applyEdits(scan.tape.bytes, edits).toString();
}

/** For a secret that cannot be located: masks each word that gives it away, or all of the text if that is not enough. */
export function maskByWord(text: string, word: RegExp, givesAway: (part: string) => boolean): string {
  if (!givesAway(text)) return text;
  const masked = text.replace(word, (each) => (givesAway(each) ? MASK : each));
  return givesAway(masked) ? MASK : masked;
}
