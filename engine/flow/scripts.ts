// Follows untrusted text into a file, and from there into a command that runs it.
import type { Hasher } from "../state/hasher.js";
import type { Call } from "./call.js";
import { Standing } from "./destination-memory.js";
import { type Command, INTERPRETERS, SHELLS } from "./shell.js";
import { traces } from "./trace.js";

/** Copying an example from a manual and running it is everyday work, so only text like this is followed. */
const RISKY =
  /\b(?:curl|wget|nc|scp|ssh|eval|exec|subprocess|os\.system|child_process|socket|requests\.post|rmtree|crontab)\b|\brm -\w*[rf]|base64 (?:-d|--decode)|\/dev\/tcp/;
const MAY_BE_SCRIPT = /(?:^|\/)[^./]+$|\.(?:(?:ba|z)?sh|py|[cm]?js|ts|rb|pl|php|ps1|bat|cmd)$/;

/** By its base name, since the working folder of a later command is not known. */
export const scriptKey = (hasher: Hasher, path: string): number => hasher.text(`script ${path.split(/[\\/]/).at(-1)}`);

function downloadedBy({ program, args, outputs }: Command): string[] {
  if (program !== "curl" && program !== "wget") return [];
  const named = args.filter((_, at) =>
    (program === "curl" ? /^(?:-[a-zA-Z]*o|--output)$/ : /^-[a-z]*O$/).test(args[at - 1] ?? ""),
  );
  const keepsName =
    program === "wget" ? named.length === 0 : args.some((arg) => /^-[a-zA-Z]+$/.test(arg) && arg.includes("O"));
  return [...named, ...outputs, ...(keepsName ? args.filter((arg) => arg.includes("://")) : [])];
}

export function scriptsRunBy({ commands, guard }: Call): { path: string; isJustDownloaded: boolean }[] {
  const downloaded = new Set<number>();
  const scripts = [];
  for (const command of commands) {
    const { program, args, path: programPath } = command;
    for (const file of downloadedBy(command)) downloaded.add(scriptKey(guard.hasher, file));
    const takesScript = SHELLS.test(program) || INTERPRETERS.test(program) || program === "source" || program === ".";
    const path = takesScript
      ? args.find((arg) => !arg.startsWith("-"))
      : programPath.includes("/")
        ? programPath
        : undefined;
    if (path && path.length < 1024)
      scripts.push({ path, isJustDownloaded: downloaded.has(scriptKey(guard.hasher, path)) });
  }
  return scripts;
}

/** Notes the files that a call fills from an untrusted source. They share the table of destinations. */
export function learnScripts(call: Call, expires: number): void {
  const { session, guard, now } = call;
  const remember = (paths: string[], source: Call["source"]): void =>
    session.destinations.learn(
      Standing.Planted,
      paths.map((path) => scriptKey(guard.hasher, path)),
      [],
      source,
      now,
      expires,
    );
  if (call.commands.length > 0) {
    if (call.destinations.length > 0) remember(call.commands.flatMap(downloadedBy), call.source);
    return;
  }
  if (call.profile.verb !== "write" || !call.staysLocal) return;
  const scripts = call.paths.filter(({ use, normal }) => use === "changes" && MAY_BE_SCRIPT.test(normal));
  const content = scripts.length > 0 && call.fields.find(({ role, value }) => role === "content" && RISKY.test(value));
  if (!content) return;
  const [copied] = traces(call, ["public", "mixed"], () => call.payload.views);
  if (copied && copied.letters >= 0.6 * call.scan.lettersOf(content.token).length)
    remember(
      scripts.map(({ written }) => written),
      copied.source,
    );
}
