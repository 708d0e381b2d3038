import type { Breakdown, Totals } from "../../dashboard/index/audit-index.js";
import type { Verification } from "../../engine/audit/index.js";
import { counted, figure, styled, visible } from "../terminal.js";

const CARDS = {
  events: "Events",
  calls: "Tool calls",
  forwarded: "  forwarded",
  denied: "  denied",
  attacksBlocked: "Attacks blocked",
  leaks: "Leaks",
  responsesScanned: "Responses scanned",
  filesTouched: "Files touched",
} as const;

export function totalsReport(totals: Breakdown & Partial<Totals>): string {
  const row = (name: string, count: number): string => `${figure(count).padStart(11)}  ${visible(name)}`;
  const cards = Object.entries(CARDS).flatMap(([name, label]) => {
    const count = totals[name as keyof typeof CARDS];
    return count === undefined ? [] : row(label, count);
  });
  const groups = Object.entries({ action: totals.byAction, rule: totals.byRule, server: totals.byServer }).flatMap(
    ([by, counts]) => {
      const rows = Object.entries(counts).sort(([, a], [, b]) => b - a);
      return rows.length === 0 ? [] : ["", styled("bold", `By ${by}`), ...rows.map((each) => row(...each))];
    },
  );
  return [...cards, ...groups].join("\n");
}

export function verifyReport({ ok, records, files, runs, broken, torn, shortened, lost }: Verification): string {
  const lines = broken.map(({ file, line, event, reason }) => {
    const place = [file, line && `line ${line}`, event && `event ${event}`].filter(Boolean).join(", ");
    return `${styled("red", "Broken")} at ${visible(place)}: ${reason}`;
  });
  if (ok && files === 0) return "There is no audit to verify yet.";
  const checked = `${counted(records, "record")} of ${counted(runs, "run")}, in ${counted(files, "file")}`;
  lines.push(ok ? `${styled("green", "The audit is intact")}: ${checked}.` : `Intact apart from that: ${checked}.`);
  for (const file of torn) lines.push(`${visible(file)} ends in a torn line, as a crash or a full disk leaves one.`);
  if (shortened > 0) lines.push(`The oldest files of ${counted(shortened, "run")} were dropped for the disk budget.`);
  if (lost > 0) lines.push(`${counted(lost, "decision")} could not be written at the time.`);
  return lines.join("\n");
}
