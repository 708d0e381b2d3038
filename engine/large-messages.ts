import type { Direction } from "../protocol/schemas.js";
import { mentionsIn } from "./flow/mentions.js";
import { passagesIn } from "./injection/passages.js";
import { requestsIn } from "./injection/requests.js";
import { imagesWithGapsIn } from "./rules/results.js";
import type { Scan } from "./scan/scan.js";
import type { Steps } from "./scan/steps.js";
import { commandPasswordsIn } from "./secrets/command-passwords.js";
import { secretsIn } from "./secrets/find.js";
import { allPersonalDataIn } from "./secrets/personal.js";

/** A scan keeps what these find, so they can take their turns before the rules ask for all at once. */
const SEARCHES = {
  client: [secretsIn, allPersonalDataIn, mentionsIn, commandPasswordsIn],
  server: [secretsIn, allPersonalDataIn, mentionsIn, passagesIn, requestsIn, imagesWithGapsIn],
};

export function* scanInSteps(scan: Scan, from: Direction = "client"): Steps {
  yield* scan.inSteps();
  for (const search of scan.fault === undefined ? SEARCHES[from] : []) {
    try {
      yield* search.inSteps(scan);
    } catch {
      // It fails again under the rules, which report that.
    }
  }
  yield;
}
