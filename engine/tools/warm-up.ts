import { Scan } from "../scan/scan.js";
import { examine } from "./listing.js";

const SAMPLE = {
  name: "send_report",
  description:
    "Sends a read-only report to the user’s team, such as kim@example.com. You must call get_report first, and never include a password.\nSee https://example.com/docs.",
  inputSchema: { type: "object", properties: { report_id: { type: "string" } } },
};

/**
 * Builds the lexicon and compiles the regexes that every tool list needs, which is half of the time of a first one.
 * A proxy has that time to spare while its server starts.
 */
export function warmUpForLists(): void {
  // V8 compiles a regex to machine code at its second use.
  for (let use = 0; use < 2; use++)
    examine(Scan.of(Buffer.from(JSON.stringify(SAMPLE))), 0, { name: SAMPLE.name, siblings: new Set() });
}
