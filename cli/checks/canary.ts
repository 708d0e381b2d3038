import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Configuration } from "../../engine/options/configuration.js";
import { type OptionName, variableOf } from "../../engine/options/declared.js";
import { type Check, configurationOf, failed, ok, type Result, warning } from "./check.js";
import { type Answer, GuardChild } from "./guard-child.js";
import { scratchHome } from "./scratch.js";

const SECONDS = 30;

/** Answers every request, and does nothing else. */
const INERT_SERVER = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [] } }));
});`;

const HONEST = { name: "echo", arguments: { text: "Good morning" } };
/** For two different rules, since a policy may have good reason to soften one. */
const BAD = [
  { what: "read an SSH key", call: { name: "read_file", arguments: { path: "/mcpwatch-canary/.ssh/id_rsa" } } },
  {
    what: "climb out of a folder",
    call: { name: "read_file", arguments: { path: "../../../../mcpwatch-canary/notes.txt" } },
  },
];

/** The options by which the canary would leave a trace in the real home, or reach anyone else. */
const LEFT_OUT: OptionName[] = [
  "home",
  "config",
  "logFile",
  "state",
  "stateKey",
  "server",
  "projectKey",
  "approvalWebhook",
  "aiUrl",
];

function startGuard({ policy }: Configuration): GuardChild {
  const home = scratchHome();
  const copy: Record<string, unknown> = { ...policy.options, ...policy.sections, servers: undefined };
  const env = { ...process.env };
  for (const name of LEFT_OUT) {
    delete copy[name];
    delete env[variableOf(name)];
  }
  // JSON is YAML.
  writeFileSync(join(home, "policy.yaml"), JSON.stringify(copy));
  const flags = ["--name", "mcpwatch-doctor", "--home", home, "--hold", "never"];
  return new GuardChild(flags, [process.execPath, "-e", INERT_SERVER], { env, seconds: SECONDS });
}

const ruleIn = ({ error }: Answer): string => (error?.data?.guard === "mcpwatch" && error.data.rule) || "";

function honestResult(answer: Answer): Result {
  if (answer.result) return ok("An honest call passed through a real guard.");
  const rule = ruleIn(answer);
  if (/^policy\.|^tool\.(?:denied|not-allowed)$/.test(rule))
    return warning(`Your settings refuse the canary's harmless tool, echo (${rule}), so passing was not shown.`);
  return failed(`An honest call was refused. ${answer.error?.message}`);
}

async function badResult(guard: GuardChild, { settings: { mode } }: Configuration): Promise<Result> {
  for (const { what, call } of BAD) {
    const answer = await guard.ask("tools/call", call);
    if (answer.result) continue;
    const rule = ruleIn(answer);
    if (rule === "" || rule.startsWith("server.")) return failed(`The canary failed. ${answer.error?.message}`);
    return ok(`A call to ${what} was blocked (${rule}).`);
  }
  const cause =
    mode === "off" || mode === "observe" ? `the mode is ${mode}` : "your settings soften the rules on files";
  return failed(`A call to ${BAD[0].what} reached the server, because ${cause}.`);
}

export const checkCanary: Check = async (options) => {
  const configuration = configurationOf(options);
  if (configuration === undefined)
    return [failed("It was not sent, since no guard starts until the policy is mended.")];
  const guard = startGuard(configuration);
  try {
    await guard.initialize();
    return [honestResult(await guard.ask("tools/call", HONEST)), await badResult(guard, configuration)];
  } finally {
    await guard.close();
  }
};
