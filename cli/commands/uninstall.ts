import { resolveSettings } from "../../engine/options/resolve.js";
import { Installed } from "../clients/installed.js";
import { REWRITE_FLAGS, REWRITE_HELP, Rewrite, type Step } from "../clients/rewrite.js";
import { chooseLocations, readAll, readFileFlags } from "../clients/selection.js";
import { ownWords, type Server } from "../clients/servers.js";
import { hasInstalledForm } from "../clients/wrapper.js";
import { confirmed } from "../confirm.js";
import { counted, printJson } from "../terminal.js";

const USAGE = `Usage: mcpwatch uninstall [OPTIONS] [FILE…]

Takes out what \`mcpwatch install\` put into your clients' settings, and keeps what you have changed since. At a terminal
it asks first. The policy, the pins and the audit stay in the home.

${REWRITE_HELP}
  --all          Also take out the guards that you wrote into the settings yourself.

Example:
  mcpwatch uninstall --client cursor`;

function decide(server: Server, installed: Installed, takesAll: boolean): Step {
  const { launch } = server;
  if (launch?.wrapper === undefined) return { action: "keep" };
  const words = ownWords(launch);
  if (words.length === 0) return { action: "skip", reason: "It names no server of its own. Remove the entry by hand." };
  const original = installed.originalOf(server);
  if (!original && !hasInstalledForm(launch.wrapper) && !takesAll)
    return { action: "skip", reason: "This guard was not written by mcpwatch install here. --all takes it out too." };
  const head = words.slice(0, original?.commandWords ?? 1);
  const command = head.some((word) => word.includes(" ")) ? head.slice(0, 1) : head;
  const drop = launch.wrapper.length + command.length;
  return { action: "unwrap", respelling: { drop, put: [command.join(" ")], dropsEmptyArgs: !original?.hadArgs } };
}

function summary(rewrite: Rewrite, isDryRun: boolean): string {
  const count = rewrite.servers("unwrap").length;
  if (count === 0) return "No guard was taken out.";
  if (isDryRun) return `${counted(count, "guard")} to take out. Nothing was written.`;
  return `${counted(count, "guard")} taken out. Restart your clients.`;
}

export async function main(args: string[]): Promise<void> {
  const parsed = readFileFlags(args, { ...REWRITE_FLAGS, all: { type: "boolean" } }, USAGE);
  const { values } = parsed;
  const [isDryRun, asJson] = [values["dry-run"] === true, values.json === true];
  const { home } = resolveSettings({ home: values.home }, process.env);
  const { files, unreadable } = readAll(chooseLocations(parsed));
  const installed = new Installed(home);
  const rewrite = new Rewrite(files, unreadable, (_, server) => decide(server, installed, values.all === true));

  if (!asJson) rewrite.show("Still guarded:");
  if (rewrite.hasChanges && !isDryRun) {
    const asks = !values.yes && !asJson && process.stdin.isTTY;
    if (asks && !(await confirmed("leave these servers unguarded"))) return;
    rewrite.write(home, asJson);
    for (const server of rewrite.servers("unwrap")) installed.noteUnwrapped(server);
    installed.save();
  }
  if (asJson) printJson(rewrite);
  else console.log(summary(rewrite, isDryRun));
  process.exitCode = rewrite.hasFailures ? 2 : 0;
}
