import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import { loadBundle } from "../engine/bundles.js";
import type { CommandModule } from "./commands.js";

/** Loads a command's bundle, with the keyword automaton that the build made for it. */
export function loadCommand(folder: string, name: string): CommandModule {
  const command = loadBundle(join(folder, `${name}.cjs`)) as CommandModule;
  const keywords = join(folder, `${name}.keywords`);
  if (existsSync(keywords)) {
    const fd = openSync(keywords, "r");
    command.restoreKeywords?.((buffer) => buffer.subarray(0, readSync(fd, buffer)));
    closeSync(fd);
  }
  return command;
}
