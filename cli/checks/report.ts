import { isAbsolute, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { RULES } from "../../engine/rules/catalogue.js";
import { VERSION } from "../../engine/version.js";
import { shortPath } from "../clients/selection.js";
import { counted, styled, visible } from "../terminal.js";

export interface Where {
  /** Left out for a server that was named on the command line. */
  file?: string;
  line?: number;
  server?: string;
}

export interface Finding extends Where {
  rule: string;
  /** A note is shown, and does not change the exit code. */
  level: "error" | "warning" | "note";
  message: string;
  tool?: string;
}

export interface Report {
  findings: Finding[];
  unchecked: (Where & { message: string })[];
  checked: { files: number; servers: number; tools: number };
}

const SETTINGS_RULES = [
  { id: "settings.secret", summary: "A client's settings hold a secret in plain text." },
  { id: "settings.unguarded", summary: "A server's traffic is not guarded." },
];
const COLOURS = { error: "red", warning: "yellow", note: "dim" } as const;

const problemsIn = ({ findings }: Report): Finding[] => findings.filter(({ level }) => level !== "note");

export function exitCodeOf(report: Report): number {
  return report.unchecked.length > 0 ? 2 : problemsIn(report).length > 0 ? 1 : 0;
}

export function asText(report: Report): string {
  const { findings, unchecked, checked } = report;
  const entry = ({ file, line, server }: Where, label: string, message: string): string => {
    const place = [file && shortPath(file, line), server && visible(server)].filter(Boolean).join("  ");
    return `${label}  ${styled("bold", place)}\n  ${visible(message)}\n`;
  };
  const count = problemsIn(report).length;
  const found = count === 0 ? "Nothing found" : counted(count, "finding");
  const { files, servers, tools } = checked;
  const scope = `${counted(files, "file")}, ${counted(servers, "server")} and ${counted(tools, "tool")}`;
  const aside = unchecked.length > 0 ? `; ${unchecked.length} not checked` : "";
  return [
    ...findings.map((each) => entry(each, styled(COLOURS[each.level], `${each.level} ${each.rule}`), each.message)),
    ...unchecked.map((each) => entry(each, styled("red", "not checked"), each.message)),
    `${found} in ${scope}${aside}.`,
  ].join("\n");
}

/** Code hosts match a result to a file by its path from the root of the checkout. */
function uriOf(file: string): string {
  const path = relative(process.cwd(), file);
  const parts = path.split(sep);
  return parts[0] === ".." || isAbsolute(path) ? pathToFileURL(file).href : parts.map(encodeURIComponent).join("/");
}

function sarifEntry({ file, line, server, message }: Where & { message: string }): object {
  const physicalLocation = file && { artifactLocation: { uri: uriOf(file) }, region: { startLine: line ?? 1 } };
  return {
    message: { text: server ? `${server}: ${message}` : message },
    locations: [{ physicalLocation, logicalLocations: server === undefined ? undefined : [{ name: server }] }],
  };
}

export function asSarif({ findings, unchecked }: Report): object {
  const rules = [...SETTINGS_RULES, ...RULES.filter(({ id }) => findings.some(({ rule }) => rule === id))];
  const driver = {
    name: "mcpwatch",
    version: VERSION,
    rules: rules.map(({ id, summary }) => ({ id, shortDescription: { text: summary } })),
  };
  const invocation = {
    executionSuccessful: unchecked.length === 0,
    toolExecutionNotifications: unchecked.map((each) => ({ level: "error", ...sarifEntry(each) })),
  };
  const results = findings.map((each) => ({ ruleId: each.rule, level: each.level, ...sarifEntry(each) }));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver }, invocations: [invocation], results }],
  };
}
