import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, win32 } from "node:path";
import { variableOf } from "../../engine/options/declared.js";

/** The words of a command line that put mcpwatch in front of a server. */
export interface Wrapper {
  /** What starts mcpwatch, such as `npx -y mcpwatch`. */
  launcher: string[];
  /** How many words come before the server's own command. */
  length: number;
  /** The guard's flags, without their dashes. */
  flags: Map<string, string>;
}

const MCPWATCH = /^mcpwatch(?:@[\w.^~-]+|\.(?:cjs|cmd|exe))?$/i;
/** Only these may come first: in `server --label mcpwatch run`, nothing is guarded. */
const LAUNCHER =
  /^(?:(?:node(?:js|\d+)?|npx|npm|pnpm|pnpx|yarn|bunx?|uvx?|cmd|env)(?:\.exe|\.cmd)?|dlx|exec|run|c|-y|--yes|--no-install|--)$/i;
/** Links that outlive an upgrade of Node, unlike the versioned folder that they point into. */
const STABLE_NODES = [
  "/opt/homebrew/bin/node",
  "/usr/local/bin/node",
  "/home/linuxbrew/.linuxbrew/bin/node",
  "/snap/node/current/bin/node",
];

/** Recognises a wrapper in any of the ways that people write one. */
export function wrapperIn(words: string[]): Wrapper | undefined {
  const program = words.findIndex((word) => !LAUNCHER.test(win32.basename(word)) && !/^[A-Z_]+=/.test(word));
  if (program < 0 || !MCPWATCH.test(win32.basename(words[program]))) return undefined;
  if (words[program + 1] !== "run" && words[program + 1] !== "start") return undefined;
  const flags = new Map<string, string>();
  let at = program + 2;
  for (; words[at]?.startsWith("-") && words[at] !== "--"; at++) {
    const [, flag, attached] = /^-+([^=]*)(?:=(.*))?$/s.exec(words[at]) ?? [];
    flags.set(flag, attached ?? ((words[at + 1] ?? "-").startsWith("-") ? "true" : words[++at]));
  }
  return { launcher: words.slice(0, program + 1), length: words[at] === "--" ? at + 1 : at, flags };
}

/** Node and this script by absolute path, since a client that starts from the desktop has a bare PATH. */
export function ownLauncher(): string[] {
  const node = STABLE_NODES.find((path) => existsSync(path) && realpathSync(path) === process.execPath);
  return [node ?? process.execPath, realpathSync(process.argv[1])];
}

export function missingPath({ launcher }: Wrapper): string | undefined {
  return launcher.find((word) => isAbsolute(word) && word.length > "/c".length && !existsSync(word));
}

/** Whether a wrapper is spelled as `install` spells one. */
export function hasInstalledForm({ launcher, flags }: Wrapper): boolean {
  const [node, script = ""] = launcher;
  return launcher.length === 2 && isAbsolute(node) && /[\\/]mcpwatch\.cjs$/.test(script) && flags.has("name");
}

/** What a guard is told by its own entry: a flag, or else a variable. */
export function toldTo(
  { flags }: Wrapper,
  env: Record<string, string>,
  option: "name" | "home" | "config" | "mode" | "enabled",
): string | undefined {
  return flags.get(option) ?? env[variableOf(option)];
}

/** The mode, if an entry gives its guard one that refuses nothing. */
export function idleMode(wrapper: Wrapper, env: Record<string, string>): string | undefined {
  const [mode, enabled] = (["mode", "enabled"] as const).map((option) =>
    toldTo(wrapper, env, option)?.trim().toLowerCase(),
  );
  if (/^(?:false|0|no?|off|disabled)$/.test(enabled ?? "")) return "off";
  return mode === "off" || mode === "observe" ? mode : undefined;
}
