import { resolve } from "node:path";
import { SetupError } from "../../engine/errors.js";
import { asSarif, asText, exitCodeOf } from "../checks/report.js";
import { Scanner } from "../checks/scanner.js";
import { CLIENT_HELP, chooseLocations, readFileFlags } from "../clients/selection.js";
import { printJson } from "../terminal.js";

const DEFAULT_SECONDS = 30;

const USAGE = `Usage: mcpwatch scan [OPTIONS] [FILE…] [-- COMMAND [ARGUMENT…]]

Checks your clients' settings for plain-text secrets and unguarded servers, and lists of tools for poisoning. A FILE is
a client's settings or a saved answer to tools/list. No server is started but COMMAND, or with --start.

${CLIENT_HELP}
  --tools FILE   A saved answer to tools/list. May be repeated.
  --start        Start each stdio server in the settings, and check its tools. This runs their commands.
  --timeout N    The seconds that a server has to list its tools (${DEFAULT_SECONDS}).
  --json         Print JSON.
  --sarif        Print SARIF 2.1.0.

The exit code is 0 if all is clean, 1 for findings, and 2 if something could not be checked.

Example:
  mcpwatch scan --sarif .mcp.json > mcpwatch.sarif
  mcpwatch scan -- npx -y @modelcontextprotocol/server-filesystem .`;

const FLAGS = {
  tools: { type: "string", multiple: true },
  start: { type: "boolean" },
  timeout: { type: "string" },
  json: { type: "boolean" },
  sarif: { type: "boolean" },
} as const;

export async function main(args: string[]): Promise<void> {
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const command = args.slice(end + 1);
  const parsed = readFileFlags(args.slice(0, end), FLAGS, USAGE);
  const { values, words } = parsed;
  const seconds = Number(values.timeout ?? DEFAULT_SECONDS);
  if (!(seconds > 0 && seconds <= 3600)) throw new SetupError("--timeout must be a number of seconds, up to 3600.");
  if (values.json && values.sarif) throw new SetupError("Choose one of --json and --sarif.");
  if (end < args.length && !command[0]) throw new SetupError("The server's command is missing after --.");

  const scanner = new Scanner(seconds);
  const toolFiles = (values.tools as string[] | undefined) ?? [];
  const isOnlyTools = toolFiles.length + command.length > 0 && words.length === 0 && !values.client && !values.start;
  for (const location of isOnlyTools ? [] : chooseLocations(parsed)) scanner.addFile(location);
  for (const file of toolFiles) scanner.addFile({ path: resolve(file) }, true);
  if (values.start) scanner.addConfiguredServers();
  if (command.length > 0) scanner.addCommand(command);
  const report = await scanner.finish();

  if (values.json || values.sarif) printJson(values.sarif ? asSarif(report) : report);
  else console.log(asText(report));
  process.exitCode = exitCodeOf(report);
}
