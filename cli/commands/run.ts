import { constants } from "node:os";
import { StdioProxy } from "../../adapters/proxy/stdio-proxy.js";
import { Engine } from "../../engine/engine.js";
import { SetupError } from "../../engine/errors.js";
import { PROXY_DEFAULTS } from "../../engine/options/resolve.js";
import { warmUpForLists } from "../../engine/tools/warm-up.js";
import { DASHBOARD_FLAGS, DASHBOARD_HELP, startDashboardIfAsked } from "../dashboard-flags.js";
import { readGuardFlags } from "../flags.js";
import { tuneRuntime } from "../runtime.js";

export { restoreKeywords, savedKeywords } from "../../engine/scan/keywords.js";

const USAGE = `Usage: mcpwatch run [OPTIONS] -- COMMAND [ARGUMENT…]

Starts a stdio MCP server, and checks every message to and from it.

${DASHBOARD_HELP}

Example:
  mcpwatch run --name files -- npx -y @modelcontextprotocol/server-filesystem ~/project`;

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;

export async function main(args: string[]): Promise<void> {
  const { options, values, words: command } = readGuardFlags(args, USAGE, DASHBOARD_FLAGS);
  if (!command[0]) throw new SetupError("The server's command is missing, as in: mcpwatch run -- node server.js");
  const engine = new Engine(options, { defaults: { ...PROXY_DEFAULTS, name: command.join(" ") } });
  startDashboardIfAsked(values, engine.settings.home);
  const proxy = new StdioProxy(engine, command, process.stdin, process.stdout);
  tuneRuntime();
  for (const signal of SIGNALS) process.on(signal, () => proxy.signal(signal));
  warmUpForLists();

  const { code, signal } = await proxy.ended;
  engine.close();
  if (signal) {
    // The client sees the same end as it would have seen of the server. The last reports go first.
    process.on("exit", () => process.removeAllListeners(signal).kill(process.pid, signal));
  }
  process.exit(signal ? 128 + constants.signals[signal] : code);
}
