// Turns what a project reports into an entry of the audit.
import { AUDIT_FORMAT, auditedRules, type ReportedEntry } from "../../engine/index.js";

/** An entry from the future would stay at the top of the feed. */
const CLOCK_SLACK_MS = 300_000;
const LONG_AGO = "2020";
const MOST_SERVERS = 1000;
const MOST_UNKNOWN_WORDS = 100;
const KNOWN_WORDS = new Set(auditedRules().flatMap(({ id, category }) => [id, category]));

/** The index keeps a count for each name for good, so a project may bring only so many. */
function vocabulary(most: number, known = new Set<string>()): (name: string) => string {
  const seen = new Set<string>();
  return (name) => (known.has(name) || seen.has(name) || (seen.size < most && seen.add(name)) ? name : "other");
}

export class StoredEntries {
  private readonly server = vocabulary(MOST_SERVERS);
  private readonly word = vocabulary(MOST_UNKNOWN_WORDS, KNOWN_WORDS);

  /** `run` is the id under which the entry's run is stored. */
  from({ text, end, ...entry }: ReportedEntry, run: string): { end: number } {
    const now = Date.now();
    const isPlausible = entry.time > LONG_AGO && Date.parse(entry.time) < now + CLOCK_SLACK_MS;
    const stored = {
      v: AUDIT_FORMAT,
      ...entry,
      time: isPlausible ? entry.time : new Date(now).toISOString(),
      server: this.server(entry.server),
      event: run + entry.event.slice(8),
      request: entry.request && run + entry.request.slice(8),
      rule: entry.rule && this.word(entry.rule),
      findings: entry.findings?.map((each) => ({
        ...each,
        rule: this.word(each.rule),
        category: this.word(each.category),
      })),
      // The text is in the line, so its place only says when the index must forget it.
      body: text && { until: text.until, at: 0, size: 0, cut: text.cut },
      raw: text?.raw,
      end,
    };
    return stored;
  }
}
