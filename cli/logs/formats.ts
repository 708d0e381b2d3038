// How messages are written out. Their text may be hostile, and in each format it stays text.

import { stringify } from "csv-stringify/sync";
import type { Action, FullMessage } from "../../dashboard/index/audit-index.js";
import { VERSION } from "../../engine/version.js";
import { safeJson, styled, visible } from "../terminal.js";

export interface Format {
  opening: string;
  rows(messages: FullMessage[], areFirst: boolean): string;
  closing: string;
}

const lineEach = (line: (message: FullMessage) => string): Format => ({
  opening: "",
  rows: (messages) => messages.map((message) => `${line(message)}\n`).join(""),
  closing: "",
});

const oneLine = (text: string): string => visible(text).replace(/[\p{Zl}\p{Zp}]/gu, " ");

const json: Format = {
  opening: "[",
  rows: (messages, areFirst) =>
    messages.map((each, at) => (areFirst && at === 0 ? "\n" : ",\n") + safeJson(each)).join(""),
  closing: "\n]\n",
};

const CSV_COLUMNS: (keyof FullMessage)[] = [
  ...(["time", "event", "project", "server", "session", "from", "type", "method", "tool", "target"] as const),
  ...(["verdict", "action", "would", "rule", "reason", "bytes", "arguments", "result"] as const),
];

const csv: Format = {
  opening: `${CSV_COLUMNS.join()}\r\n`,
  rows: (messages) =>
    stringify(
      messages.map((message) => CSV_COLUMNS.map((column) => oneLine(String(message[column] ?? "")))),
      // In quotes, a cell is also whole for a spreadsheet that splits at semicolons.
      { escape_formulas: true, quoted: true, record_delimiter: "windows" },
    ),
  closing: "",
};

const CEF_SEVERITY: Record<string, number> = { low: 3, medium: 6, high: 9 };
const LONGEST_CEF_VALUE = 1023;

function cefLine(message: FullMessage): string {
  const { time, event, action, server, tool, method, target, session, project, reason, rule, findings } = message;
  const severity = Math.max(0, ...findings.map((finding) => CEF_SEVERITY[finding.severity] ?? 0));
  const header = ["mcpwatch", "mcpwatch", VERSION, rule ?? "message", `${action} ${method ?? message.type}`, severity];
  const custom = Object.entries({ server, tool, target, session, project, arguments: message.arguments }).flatMap(
    ([label, value], at) =>
      value === null
        ? []
        : [
            [`cs${at + 1}Label`, label],
            [`cs${at + 1}`, value],
          ],
  );
  const standard = {
    rt: Date.parse(time),
    externalId: event,
    act: message.verdict,
    cat: message.category,
    deviceDirection: message.from === "client" ? 1 : 0,
    msg: reason,
  };
  const escaped = (value: unknown, special: RegExp): string =>
    oneLine(String(value)).slice(0, LONGEST_CEF_VALUE).replace(special, "\\$&");
  const extension = [...Object.entries(standard), ...custom].flatMap(([key, value]) =>
    value === null ? [] : `${key}=${escaped(value, /[\\=]/g)}`,
  );
  return `CEF:0|${header.map((field) => escaped(field, /[\\|]/g)).join("|")}|${extension.join(" ")}`;
}

const COLOURS: Record<Action, Parameters<typeof styled>[0]> = {
  allow: "green",
  flag: "yellow",
  redact: "yellow",
  ask: "yellow",
  throttle: "yellow",
  block: "red",
};

function shortened(text: string, longest: number): string {
  const shown = oneLine(text);
  return shown.length > longest ? `${shown.slice(0, longest - 1)}…` : shown;
}

function textLine({ time, action, would, project, server, from, type, ...message }: FullMessage): string {
  const local = new Date(Date.parse(time) - 60_000 * new Date(time).getTimezoneOffset()).toJSON();
  const cells = [
    styled("dim", local?.slice(0, 19).replace("T", " ") ?? oneLine(time)),
    styled(COLOURS[action], action.padEnd(8)),
    shortened(project === null ? server : `${project}/${server}`, 32),
    `${from === "client" ? "→" : "←"} ${shortened(message.tool ?? message.method ?? type, 48)}`,
    shortened(message.target ?? "", 60),
    styled("dim", oneLine(message.event)),
  ];
  const line = cells.filter(Boolean).join("  ");
  if (message.reason === null) return line;
  return `${line}\n    ${oneLine(`${message.rule}${would ? ` (would ${would})` : ""}: ${message.reason}`)}`;
}

export const FORMATS = { text: lineEach(textLine), json, jsonl: lineEach(safeJson), csv, cef: lineEach(cefLine) };
export type FormatName = keyof typeof FORMATS;
