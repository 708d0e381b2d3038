import { readConfiguration } from "../../engine/options/configuration.js";
import { type OptionName, variableOf } from "../../engine/options/declared.js";
import { type Options, resolveSettings } from "../../engine/options/resolve.js";
import { Installed } from "../clients/installed.js";
import { FIRST_PORT, isSharedThroughGit, obstacleTo } from "../clients/obstacles.js";
import { REWRITE_FLAGS, REWRITE_HELP, Rewrite, type Step } from "../clients/rewrite.js";
import { allLocations, chooseLocations, readAll, readFileFlags } from "../clients/selection.js";
import type { Server, Settings } from "../clients/servers.js";
import { hasInstalledForm, missingPath, ownLauncher, type Wrapper } from "../clients/wrapper.js";
import { confirmed } from "../confirm.js";
import { HOME_FLAGS } from "../home.js";
import { counted, printJson } from "../terminal.js";

const USAGE = `Usage: mcpwatch install [OPTIONS] [FILE…]

Puts the guard in front of each stdio server in your clients' settings, or in the files that you name. It shows the
change, asks if it is at a terminal, and keeps a backup. Run it again after you add a server, or move Node or mcpwatch.

${REWRITE_HELP}
  --config FILE  The policy, if it is not policy.yaml in the home.
  --portable     Also wrap project files that git shares, as plain \`mcpwatch\`, which everyone then needs on the PATH.

Example:
  mcpwatch install --client cursor --dry-run`;

const SHARED =
  "Git shares this file, and this machine's paths would break it for others. Use --portable, or name the file to use them anyway.";

class Installer {
  /** The names that are not simply the entry's key, which a policy's rules must take into account. */
  readonly renamed: string[] = [];
  private readonly launcher = ownLauncher();
  private readonly shared: Set<Settings>;
  private port = FIRST_PORT;

  constructor(
    files: Settings[],
    private readonly installed: Installed,
    /** What a guard must be told, since a client does not pass on this terminal's variables. */
    private readonly passedOn: Record<string, string | undefined>,
    private readonly isPortable: boolean,
  ) {
    const projectFiles = files.filter(({ project, isNamed, servers }) => (project || isNamed) && servers.length > 0);
    this.shared = new Set(
      projectFiles.filter(({ path, isNamed }) => (isNamed ? isPortable : isSharedThroughGit(path))),
    );
  }

  decide(file: Settings, server: Server): Step {
    const { launch, env } = server;
    const isShared = this.shared.has(file);
    if (launch?.wrapper)
      return isShared && !this.isPortable ? this.leave(launch.wrapper) : this.repair(launch.wrapper, isShared);
    const reason = obstacleTo(server, server.url === undefined ? 0 : this.port++);
    if (reason !== undefined || launch === undefined) return { action: "skip", reason: reason ?? "" };
    if (isShared && !this.isPortable) return { action: "skip", reason: SHARED };
    const name = this.installed.enter(file, server, launch, isShared);
    if (name !== server.key) this.renamed.push(name);
    const flags = Object.entries(isShared ? {} : this.passedOn).flatMap(([option, value]) =>
      value === undefined || env[variableOf(option as OptionName)] ? [] : [`--${option}`, value],
    );
    const put = [...(isShared ? ["mcpwatch"] : this.launcher), "run", "--name", name, ...flags, "--"];
    return { action: "wrap", respelling: { drop: 0, put } };
  }

  private leave(wrapper: Wrapper): Step {
    return missingPath(wrapper)
      ? { action: "skip", reason: `Its guard's path is missing. ${SHARED}` }
      : { action: "keep" };
  }

  /** A wrapper that the user wrote stays as it is for as long as it works. */
  private repair(wrapper: Wrapper, isShared: boolean): Step {
    const put = isShared ? ["mcpwatch"] : this.launcher;
    const isStale = hasInstalledForm(wrapper) ? wrapper.launcher.join() !== put.join() : missingPath(wrapper);
    return isStale ? { action: "repair", respelling: { drop: wrapper.launcher.length, put } } : { action: "keep" };
  }
}

function summary(rewrite: Rewrite, isDryRun: boolean): string {
  const [changed, kept, skipped] = [
    rewrite.servers("wrap", "repair"),
    rewrite.servers("keep"),
    rewrite.servers("skip"),
  ];
  if (changed.length + kept.length + skipped.length === 0 && !rewrite.hasFailures)
    return "No MCP servers were found. If your client keeps them elsewhere, name its file: mcpwatch install FILE";
  const guarded = `${counted(changed.length, "server")} ${isDryRun ? "to guard" : "newly guarded"}`;
  const aside = rewrite.hasFailures ? ", besides those in a file that was left untouched" : "";
  const counts = `${guarded}, ${kept.length} guarded already, ${skipped.length} not guarded${aside}.`;
  if (isDryRun) return `${counts} Nothing was written.`;
  return changed.length > 0 ? `${counts}\nRestart your clients, then check with: mcpwatch doctor` : counts;
}

export async function main(args: string[]): Promise<void> {
  const parsed = readFileFlags(args, { ...REWRITE_FLAGS, ...HOME_FLAGS, portable: { type: "boolean" } }, USAGE);
  const { values } = parsed;
  const [isDryRun, asJson] = [values["dry-run"] === true, values.json === true];
  // With a mistake in the policy, no wrapped server would start.
  const { settings, policy } = readConfiguration({ home: values.home, config: values.config } as Options, process.env);
  const { home } = settings;
  const chosen = chooseLocations(parsed);
  const { files, unreadable } = readAll(chosen);
  const others = allLocations().filter(({ path }) => !chosen.some((location) => location.path === path));
  const installed = new Installed(home);
  installed.reserveNamesIn([...files, ...readAll(others).files], policy.servers);
  const passedOn = {
    home: home === resolveSettings({}, {}).home ? undefined : home,
    config: settings.config && policy.path,
  };
  const installer = new Installer(files, installed, passedOn, values.portable === true);
  const rewrite = new Rewrite(files, unreadable, (file, server) => installer.decide(file, server));

  if (!asJson) rewrite.show("Not guarded:");
  if (!asJson && installer.renamed.length > 0)
    console.log(
      `In the policy and the audit, these servers have a name that differs from their key: ${installer.renamed.join(", ")}\n`,
    );
  if (rewrite.hasChanges && /[\\/](?:_npx|dlx)[\\/]/.test(ownLauncher()[1]))
    console.error(
      "mcpwatch: This copy is in a cache, and clearing that would stop your servers. Better: npm install -g mcpwatch",
    );
  if (rewrite.hasChanges && !isDryRun) {
    // Guarding only tightens, so with nobody to ask it goes ahead.
    if (process.stdin.isTTY && !values.yes && !asJson && !(await confirmed("guard these servers"))) return;
    installed.save();
    rewrite.write(home, asJson);
  }
  if (asJson) printJson(rewrite);
  else console.log(summary(rewrite, isDryRun));
  process.exitCode = rewrite.hasFailures ? 2 : 0;
}
