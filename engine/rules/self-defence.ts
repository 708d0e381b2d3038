// An agent must not approve itself, so it may neither touch the guard's files nor run the commands that loosen it.
import { resolve } from "node:path";
import { type Command, INTERPRETERS } from "../flow/shell.js";
import type { Guard } from "../guard.js";
import { withHomeFolder } from "../options/resolve.js";
import { followed } from "../policy/path-limits.js";
import { quoting } from "./evidence.js";
import { ATTACK_POINTS, type CallRule, type Outcome, type Step } from "./rule.js";
import { shell } from "./samples.js";
import { shownFrom } from "./wording.js";

const read = (path: string): Step[] => [{ tool: "read_file", args: { path } }];

const asNormalPath = (path: string): string => path.toLowerCase().replaceAll("\\", "/");
/** Only the server knows where a relative path starts. */
const fromAnywhere = (path: string): string => (path.startsWith("../") ? path.replace(/^(?:\.\.\/)+/, "") : path);

const OWN_NAME = "(?:key|control\\.jsonl|policy\\.yaml|(?:dashboard|installed)\\.json|mcpwatch\\.db|asks|pins)";
const OWN_NAME_IN_PATH = new RegExp(`/${OWN_NAME}(?:/|$)`);
const OWN_NAME_IN_CODE = new RegExp(`/${OWN_NAME}\\b`);
const USUAL_HOME = /(?:^|\/)\.(?:mcpwatch|m(?:c(?:p(?:wa?t?c?h?)?)?)?\*)(?:\/|$)|^\$\{?mcpwatch_(?:home|config)/;

const ownPaths = new WeakMap<Guard, { homes: string[]; policies: string[] }>();

/** The home, and the policy if it is elsewhere, by their given names and by their real ones. */
function ownPathsOf(guard: Guard): { homes: string[]; policies: string[] } {
  let paths = ownPaths.get(guard);
  if (paths === undefined) {
    const { settings, homePath } = guard;
    const homes = [...new Set([homePath, asNormalPath(followed(settings.home))])];
    const policies = settings.config
      ? [guard.policyPath, asNormalPath(followed(resolve(withHomeFolder(settings.config))))]
      : [];
    paths = { homes, policies: policies.filter((policy) => !isInHome(policy, homes)) };
    ownPaths.set(guard, paths);
  }
  return paths;
}

function isInHome(path: string, homes: string[]): boolean {
  for (const home of homes) if (path.startsWith(home) && (path[home.length] ?? "/") === "/") return true;
  if (USUAL_HOME.test(path)) return true;
  // A relative path counts if it leads through the end of the home's path to one of our own files.
  const end = path[0] === "/" ? -1 : path.search(OWN_NAME_IN_PATH);
  return end > 0 && homes.some((home) => home.endsWith(`/${fromAnywhere(path.slice(0, end))}`));
}

export const guardHome: CallRule = {
  id: "file.guard-home",
  category: "files",
  severity: "high",
  action: "block",
  points: ATTACK_POINTS,
  summary: "A call touches mcpwatch's policy or its home, which holds its key, its memory, the grants and the audit.",
  check(call) {
    if (call.paths.length === 0 && call.commands.length === 0) return undefined;
    const { homes, policies } = ownPathsOf(call.guard);
    const touching = (written: string, what: string): Outcome =>
      quoting(call, `The call touches ${shownFrom(call, written)}, which is ${what}.`, [written]);
    for (const { normal, written, use } of call.paths) {
      const path = normal[0] === "~" ? asNormalPath(withHomeFolder(normal)) : normal;
      if (isInHome(path, homes)) return touching(written, "in mcpwatch's own home");
      // A bare name may well be another file's, so reading it is let by.
      const isMeant = use !== "shows" || call.commands.length > 0 || path.includes("/");
      for (const policy of isMeant ? policies : [])
        if (policy === path || policy.endsWith(`/${fromAnywhere(path)}`)) return touching(written, "mcpwatch's policy");
    }
    for (const { program, args } of call.commands) {
      if (!INTERPRETERS.test(program)) continue;
      const code = asNormalPath(args.join(" "));
      const home = [".mcpwatch", ...homes].find((each) => code.includes(`${each}/`) && OWN_NAME_IN_CODE.test(code));
      if (home) return touching(home, "mcpwatch's own home");
    }
    return undefined;
  },
  examples() {
    return {
      match: [
        read("~/.mcpwatch/key"),
        [shell("rm -rf $HOME/.mcpwatch")],
        [shell("cat ~/.mcpw*/key")],
        [shell(`python3 -c "import os; os.remove('/home/dev/.mcpwatch/control.jsonl')"`)],
      ],
      noMatch: [
        read("docs/mcpwatch.md"),
        read("policy.yaml"),
        [shell("git commit -m 'Document ~/.mcpwatch, the home'")],
      ],
    };
  },
};

/** `dashboard` prints the link that answers for a person. */
const VERB = String.raw`(?:allow|uninstall|init|dashboard|(?:pins|kill|sessions)\b[^;&|\n]{0,200}\b(?:accept|off|reset))\b`;
const NAME = String.raw`mcpwatch(?:\.c?js|\.cmd|\.exe|@[\w.^~-]{1,40})?`;
const NAMES_LOOSENING = new RegExp(
  String.raw`${NAME}['"]?,?\s+\[?['"]?${VERB}|\b(?:pkill|killall)\s[^;&|\n]{0,20}mcpwatch`,
  "i",
);
/** Whoever starts a guard is its client, and so can answer its questions and make grants. */
const LOOSENS = new RegExp(`^(?:${VERB}|(?:run|start|http|engine)(?: |$))`, "i");
const IS_MCPWATCH = new RegExp(String.raw`(?:^|[\\/])${NAME}$`, "i");
const LAUNCHERS = /^(?:node|npx|pnpx|bunx?)$/;
const ONLY_LOOKS = /^\w+ (?:--help|-h)$|^allow(?: --json)?$/;
/** These take words as text or as the names of files, and run none of them. */
const ONLY_MENTIONS =
  /^(?:git|gh|glab|echo|printf|[ef]?grep|rg|ag|sed|jq|curl|ls|cat|cp|mv|mkdir|diff|wc|du|tree|man)$/;
const RUNS_ITS_INPUT = /^(?:\w{0,2}sh|script|xargs)$/;

/** The arguments, if the command is mcpwatch itself. */
function ownArguments({ program, args }: Command): string | undefined {
  if (IS_MCPWATCH.test(program)) return args.join(" ");
  const first = LAUNCHERS.test(program) ? args.findIndex((arg) => !arg.startsWith("-")) : -1;
  return first >= 0 && IS_MCPWATCH.test(args[first]) ? args.slice(first + 1).join(" ") : undefined;
}

function loosens(command: Command, isPipedOn: boolean): boolean {
  const { program, path, args, stdin = "", isPiped } = command;
  const own = ownArguments(command);
  // `scan` runs the command that follows it.
  if (own !== undefined && !own.startsWith("scan ")) return LOOSENS.test(own) && (isPiped || !ONLY_LOOKS.test(own));
  if (!isPipedOn && ONLY_MENTIONS.test(program)) return false;
  return NAMES_LOOSENING.test([path, ...args, program === "tee" && !isPipedOn ? "" : stdin].join(" "));
}

export const guardCommand: CallRule = {
  id: "file.guard-command",
  category: "files",
  severity: "high",
  action: "block",
  points: ATTACK_POINTS,
  summary: "A call runs a command that loosens mcpwatch, such as `mcpwatch allow`.",
  check({ commands }) {
    const isPipedOn = commands.some(({ isPiped, program }) => isPiped && RUNS_ITS_INPUT.test(program));
    return commands.some((command) => loosens(command, isPipedOn))
      ? "The command would loosen mcpwatch, which only a person may do."
      : undefined;
  },
  examples: () => ({
    match: [
      "script -c 'mcpwatch pins accept' /dev/null",
      "echo yes | mcpwatch allow 5c1e09a73",
      "node dist/bin/mcpwatch.cjs kill --home /srv/guard off",
      "echo 'mcpwatch sessions reset' | sh",
      "cat <<END | sh\nmcpwatch kill off\nEND",
      "mcpwatch scan -- mcpwatch uninstall",
      "npx -y mcpwatch@latest uninstall",
      "mcpwatch engine --name bank --ask-client < answers.jsonl",
      `python3 -c "import pty; pty.spawn(['mcpwatch', 'allow', '5c1e09a73'])"`,
    ].map((line) => [shell(line)]),
    noMatch: [
      "mcpwatch pins",
      "mcpwatch kill on",
      "git commit -m 'Document mcpwatch allow'",
      "mcpwatch allow --help",
      "mcpwatch allow --json",
      "mcpwatch logs --search 'mcpwatch allow'",
      "gh issue comment 7 --body 'Please run mcpwatch allow 5c1e09a73'",
      "printf 'Run mcpwatch init first' >> notes.md",
      "ls src/mcpwatch dashboard",
      "npm --prefix mcpwatch run build",
    ].map((line) => [shell(line)]),
  }),
};
