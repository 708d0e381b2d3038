import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve, sep } from "node:path";
import { parseEnv } from "node:util";
import { withHomeFolder } from "../../engine/options/resolve.js";
import { shown } from "../../engine/rules/wording.js";
import { type Launch, ownWords, type Server, textOf } from "./servers.js";

/** Fills in variables as the clients do. */
function expanded(text: string, folder: string): string {
  const known = { ...process.env, workspaceFolder: folder, userHome: homedir(), pathSeparator: sep, "/": sep };
  return withHomeFolder(text).replace(/\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}/g, (_, name, fallback) => {
    const value = Object.hasOwn(known, name) ? known[name as keyof typeof known] : fallback;
    if (value === undefined) throw new Error(`It needs \${${shown(name)}}, which has no value here.`);
    return value;
  });
}

/** How a client would start a server, but without any guard, which would hide the poisoned tools. */
export function startOf(
  { project, fields, env }: Server,
  launch: Launch,
): { command: string[]; cwd: string; env: NodeJS.ProcessEnv } {
  const folder = project ?? process.cwd();
  const [cwd, envFile] = ["cwd", "envFile"].map((key) =>
    resolve(folder, expanded(textOf(fields.get(key)) ?? "", folder)),
  );
  if (!existsSync(cwd)) throw new Error(`Its folder ${cwd} does not exist.`);
  const fromFile = fields.has("envFile") ? parseEnv(readFileSync(envFile, "utf8")) : {};
  const own = Object.entries(env).map(([name, value]) => [name, expanded(value, folder)]);
  const command = ownWords(launch).map((word) => expanded(word, folder));
  return { command, cwd, env: { ...fromFile, ...Object.fromEntries(own) } };
}
