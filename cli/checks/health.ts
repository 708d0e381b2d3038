// The checks of `mcpwatch doctor` that only look.

import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { Control } from "../../engine/control/control.js";
import { readConfiguration } from "../../engine/options/configuration.js";
import { Globs } from "../../engine/options/globs.js";
import type { Policy } from "../../engine/policy/policy.js";
import { shown } from "../../engine/rules/wording.js";
import { openHome } from "../../engine/state/home.js";
import { openStore } from "../../engine/state/open-store.js";
import manifest from "../../package.json" with { type: "json" };
import { allLocations, readAll, shortPath } from "../clients/selection.js";
import { toldTo } from "../clients/wrapper.js";
import { counted } from "../terminal.js";
import { type Check, configurationOf, failed, homeOf, ok, type Result, warning } from "./check.js";

export const checkNode: Check = () => {
  const [least, { node }] = [manifest.engines.node.replace(">=", ""), process.versions];
  const isRecent = node.localeCompare(least, "en", { numeric: true }) >= 0;
  return [isRecent ? ok(`Version ${node}.`) : failed(`Version ${node} is too old. Install ${least} or later.`)];
};

function isWritableFolder(path: string): boolean {
  try {
    accessSync(path, constants.W_OK | constants.X_OK);
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

export const checkHome: Check = (options) => {
  const home = homeOf(options);
  const path = shortPath(home);
  let nearest = home;
  while (!existsSync(nearest) && dirname(nearest) !== nearest) nearest = dirname(nearest);
  if (!isWritableFolder(nearest))
    return [failed(`${shortPath(nearest)} is not a folder that you can write to. MCPWATCH_HOME names another home.`)];
  if (nearest !== home) return [ok(`${path} will be made when the first guard starts.`)];
  if (process.getuid && statSync(home).mode & 0o077)
    return [failed(`Other users can look into ${path}. Run: chmod 700 ${path}`)];
  // Opening it checks the owner and the key, and changes nothing once the key is there.
  if (existsSync(join(home, "key"))) openHome(home);
  return [ok(`${path} is writable, and yours alone.`)];
};

/** A rule for a server that goes by another name is valid, and silently does nothing. */
function missedServers({ rules, sections, servers }: Policy): Result[] {
  const entries = readAll(allLocations()).files.flatMap((file) => file.servers);
  const wrapped = entries.flatMap(({ launch, env }) => (launch?.wrapper && toldTo(launch.wrapper, env, "name")) || []);
  const names = [...new Set([...wrapped, ...Object.keys(servers)])];
  return (sections.rules ?? []).flatMap(({ server = "*" }, at) => {
    const globs = new Globs([server].flat());
    const rule = `The policy's ${shown(rules[at].label)}`;
    const twin = names.find((name) => !globs.matches(name) && globs.matches(name.split("@")[0]));
    if (twin) return warning(`${rule} does not apply to ${shown(twin)}. Add that name to its servers if it should.`);
    if (names.length === 0 || names.some((name) => globs.matches(name))) return [];
    return warning(`${rule} fits none of the servers that are guarded here: ${shown(names.join(", "), 300)}.`);
  });
}

export const checkPolicy: Check = (options) => {
  const { settings, policy } = readConfiguration(options, process.env);
  const mode = `The mode is ${settings.mode}.`;
  if (policy.path === undefined)
    return [ok(`There is no file, so the defaults apply; mcpwatch init writes one. ${mode}`)];
  return [
    ok(`${shortPath(policy.path)} is valid, with ${counted(policy.rules.length, "rule")}. ${mode}`),
    ...missedServers(policy),
  ];
};

export const checkKillSwitch: Check = (options) => {
  const settings = configurationOf(options)?.settings;
  const { isKilled } = new Control(settings?.state ? openStore(settings) : homeOf(options));
  return [
    isKilled ? failed("It is on, so every tool call is denied. To end that, run: mcpwatch kill off") : ok("It is off."),
  ];
};
