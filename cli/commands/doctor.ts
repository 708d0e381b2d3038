import { messageOf } from "../../engine/errors.js";
import type { Options } from "../../engine/options/resolve.js";
import { checkReviewer } from "../checks/ai-endpoint.js";
import { checkCanary } from "../checks/canary.js";
import { type Check, failed, type Result } from "../checks/check.js";
import { checkClients } from "../checks/clients.js";
import { checkHome, checkKillSwitch, checkNode, checkPolicy } from "../checks/health.js";
import { expectNoWords, readFlags } from "../flags.js";
import { HOME_FLAGS } from "../home.js";
import { counted, printJson, styled, visible } from "../terminal.js";

const USAGE = `Usage: mcpwatch doctor [--json] [--home FOLDER] [--config FILE]

Checks Node, the home, the policy, the kill switch and each client. Then it sends an honest call and a bad one through a
real guard, with your settings, to a server that does nothing, and two fixed questions to the AI reviewer if you have one.
It changes nothing, and exits with 1 if a check fails.

Example:
  mcpwatch doctor`;

const CHECKS: [string, Check][] = [
  ["Node", checkNode],
  ["Home", checkHome],
  ["Policy", checkPolicy],
  ["Kill switch", checkKillSwitch],
  ["Clients", checkClients],
  ["Canary", checkCanary],
  ["Reviewer", checkReviewer],
];
const COLOURS = { ok: "green", warning: "yellow", failed: "red" } as const;

async function resultsOf(check: Check, options: Options): Promise<Result[]> {
  try {
    return await check(options);
  } catch (error) {
    return [failed(messageOf(error))];
  }
}

export async function main(args: string[]): Promise<void> {
  const { values, words } = readFlags(args, { ...HOME_FLAGS, json: { type: "boolean" } }, () => USAGE);
  expectNoWords(words, "doctor");
  const options = { home: values.home, config: values.config } as Options;
  const results: (Result & { check: string })[] = [];
  for (const [name, check] of CHECKS) {
    for (const { status, message } of await resultsOf(check, options)) {
      results.push({ check: name, status, message });
      if (!values.json)
        console.log(`${styled(COLOURS[status], status.padEnd(9))}${name.padEnd(13)}${visible(message)}`);
    }
  }
  const [failures, warnings] = ["failed", "warning"].map(
    (kind) => results.filter(({ status }) => status === kind).length,
  );
  if (values.json) printJson(results);
  else
    console.log(
      failures + warnings === 0
        ? "\nAll is well."
        : `\n${counted(failures, "failure")}, ${counted(warnings, "warning")}.`,
    );
  process.exitCode = failures > 0 ? 1 : 0;
}
