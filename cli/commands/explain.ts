import { Approvals, isQuestion, whyNotAllowable } from "../../engine/approvals/approvals.js";
import type { StreamedEntry } from "../../engine/audit/entries.js";
import type { AuditedFinding } from "../../engine/audit/format.js";
import { RULES } from "../../engine/rules/catalogue.js";
import { callName, indented, localTime } from "../describe.js";
import { oneWord, readCommandLine } from "../flags.js";
import { HOME_FLAGS, homeOf } from "../home.js";
import { printJson, styled, visible, wrapped } from "../terminal.js";

const USAGE = `Usage: mcpwatch explain ID [--json]

Shows why a message was refused or changed: each finding with its evidence, the message, and how to allow it.
The id is in the refusal, and in "mcpwatch logs --risky".

Example:
  mcpwatch explain 5c1e09a73`;

function headOf(entry: StreamedEntry): string {
  const { verdict, would, findings = [], type, time, mode } = entry;
  const isChanged = !would && findings.some(({ action }) => action === "redact");
  const what =
    verdict === "block" ? "Blocked" : verdict === "throttle" ? "Throttled" : isChanged ? "Changed" : "Allowed";
  const subject = `${type === "response" ? "the answer of " : ""}${callName(entry)}`;
  const aside = would ? ` In enforce, and not ${mode}, the action would have been to ${would}.` : "";
  return `${styled(verdict === "allow" ? "yellow" : "red", what)}: ${styled("bold", subject)}, at ${localTime(time)}.${aside}`;
}

function findingOf({ rule, severity, action, reason, evidence }: AuditedFinding): string {
  const { quotes = [], flow } = evidence ?? {};
  const rows = [
    ["Rule", RULES.find(({ id }) => id === rule)?.summary],
    ...quotes.map((quote) => ["Found", quote]),
    ["Read from", flow && `${flow.source}, through ${flow.server}`],
    ["Disguise", flow?.encodings.join(", ")],
    ["Going to", flow?.destination],
    ["Named by", flow?.plantedBy],
  ].flatMap(([label = "", text]) =>
    text ? `  ${styled("dim", label.padEnd(11))}${wrapped(visible(text), " ".repeat(13)).trimStart()}` : [],
  );
  return [
    `${styled("bold", visible(rule))} (${visible(`${severity}, ${action}`)})`,
    wrapped(visible(reason), "  "),
    ...rows,
  ].join("\n");
}

function remedyOf({ event, findings = [] }: StreamedEntry): string {
  const obstacle = whyNotAllowable({ findings });
  if (obstacle) return wrapped(obstacle, "");
  if (!isQuestion({ findings })) return `If this is a false alarm: mcpwatch allow ${event}`;
  return `To allow it once:         mcpwatch allow ${event}\nIf this is a false alarm: mcpwatch allow ${event} --exception`;
}

export function main(args: string[]): void {
  const { values, words } = readCommandLine(args, { ...HOME_FLAGS, json: { type: "boolean" } }, USAGE);
  const event = oneWord(words, "explain", "the id of a refusal");
  const approvals = new Approvals(homeOf(values).control);
  const entry = approvals.entryOf(event);
  if (values.json) {
    printJson(entry);
    return;
  }
  // The audit cuts a message short, and a call that needs a person is kept longer.
  const text = approvals.asks.list(event)[0]?.arguments ?? entry.raw;
  const message =
    text === undefined
      ? "The message's text was not kept."
      : `${text === entry.raw ? "The message" : "The arguments"}:\n${indented(text)}`;
  console.log([headOf(entry), ...(entry.findings ?? []).map(findingOf), message, remedyOf(entry)].join("\n\n"));
}
