// Passwords that a command takes as an option. Honest work gives them all the time, so they are only kept out of records.
import { type Edit, replaceText } from "../scan/edits.js";
import { isInsideText, Pattern } from "../scan/pattern.js";
import type { Scan } from "../scan/scan.js";
import { searchOf } from "../scan/searches.js";
import { MASK } from "./mask.js";

const OPTION = new Pattern({
  keywords: ["mysql", "mariadb", "sshpass", "redis-cli", "curl ", "--password "],
  regex:
    /(?:\b(?:mysql|mariadb)\w{0,6} [^\n;&|]{0,200}?(?<= )-p|sshpass -p ?|redis-cli [^\n;&|]{0,200}?(?<= )-a |curl [^\n;&|]{0,200}?(?<= )(?:-u|--user) '?[\w.@-]{1,64}:|--password )'?([^\s'"`$;&|]{3,200})/g,
  before: 16,
  after: 500,
});

export const commandPasswordsIn = searchOf((scan) => OPTION.inSteps(scan));

export function commandPasswordMasks(scan: Scan): Edit[] {
  return commandPasswordsIn(scan)
    .map(({ token, end, groups }) => ({ token, start: end - Buffer.byteLength(groups[1]), end }))
    .filter((place) => isInsideText(scan, place))
    .map((place) => replaceText(scan, place, MASK));
}
