// The check of `mcpwatch doctor` that each client's servers are guarded.

import { resolveSettings } from "../../engine/options/resolve.js";
import { shown } from "../../engine/rules/wording.js";
import { isOnThisMachine, obstacleTo } from "../clients/obstacles.js";
import { allLocations, readAll, shortPath, titleOf } from "../clients/selection.js";
import type { Server, Settings } from "../clients/servers.js";
import { idleMode, missingPath, toldTo } from "../clients/wrapper.js";
import { counted } from "../terminal.js";
import { type Check, configurationOf, failed, homeOf, ok, type Result, warning } from "./check.js";

function troubleWith(server: Server, home: string): Result | undefined {
  const { launch, env, url } = server;
  if (url !== undefined)
    return isOnThisMachine(url)
      ? undefined
      : warning("It is an HTTP server with no guard. mcpwatch install says what to run.");
  if (!launch?.wrapper) return warning(`It is not guarded. ${obstacleTo(server, 0) ?? "Run: mcpwatch install"}`);
  const missing = missingPath(launch.wrapper);
  if (missing) return failed(`It cannot start, because ${shortPath(missing)} is gone. Run: mcpwatch install`);
  const told = { home: toldTo(launch.wrapper, env, "home"), config: toldTo(launch.wrapper, env, "config") };
  const own = resolveSettings({ home: told.home }, {}).home;
  if (told.config && !told.config.includes("${") && !configurationOf(told))
    return failed(`It cannot start, because its policy ${shortPath(told.config)} is missing or has a mistake.`);
  if (own !== home) return warning(`Its guard has another home, ${shortPath(own)}, which commands here do not reach.`);
  const mode = idleMode(launch.wrapper, env);
  return mode === undefined ? undefined : warning(`Its guard is in the mode ${mode}, and so stops nothing.`);
}

function clientResults(file: Settings, home: string): Result[] {
  const troubles = file.servers.flatMap((server) => {
    const trouble = troubleWith(server, home);
    return trouble
      ? { ...trouble, message: `${shown(server.key)} in ${titleOf(file, server.line)}: ${trouble.message}` }
      : [];
  });
  const guarded = file.servers.filter(({ launch }) => launch?.wrapper).length;
  if (troubles.length > 0 || file.servers.length === 0) return troubles;
  const ports = file.servers.length - guarded;
  const unknown = ports > 0 ? `, and ${ports} on a local port, which may or may not be a guard` : "";
  return [ok(`${titleOf(file)}: ${counted(guarded, "server")} guarded${unknown}.`)];
}

export const checkClients: Check = (options) => {
  const { files, unreadable } = readAll(allLocations());
  const results = [
    ...files.flatMap((file) => clientResults(file, homeOf(options))),
    ...unreadable.map((file) => failed(`${titleOf(file, file.error.line)}: ${file.error.message}`)),
  ];
  return results.length > 0 ? results : [warning("No client's settings with a server in them were found.")];
};
