import { serversInAudit } from "../../engine/audit/servers.js";
import { EVERY_SESSION } from "../../engine/control/control.js";
import { SetupError } from "../../engine/errors.js";
import { overviewOf, type SessionOverview } from "../../engine/state/overview.js";
import { confirmed, expectPerson } from "../confirm.js";
import { localTime } from "../describe.js";
import { expectVerb, readCommandLine } from "../flags.js";
import { HOME_FLAGS, homeOf } from "../home.js";
import { printJson, styled, visible } from "../terminal.js";

const USAGE = `Usage: mcpwatch sessions [--json]
       mcpwatch sessions reset [SESSION… | --all]

Shows what each session has read and still remembers, and its risk scores. A reset makes a session forget both, and
takes a yes typed at a terminal. Without a name it resets "local", the session of all your stdio servers.

Example:
  mcpwatch sessions reset`;

const SOURCES_SHOWN = 20;

function describe({ session, taint, scores }: SessionOverview): string {
  const sources = taint
    .slice(0, SOURCES_SHOWN)
    .map(
      ({ kind, source, server, expires }) =>
        `  ${kind.padEnd(23)}${visible(source)} ${styled("dim", visible(`through ${server}, until ${localTime(expires)}`))}`,
    );
  const more = taint.length > SOURCES_SHOWN ? [`  and ${taint.length - SOURCES_SHOWN} more, which --json lists`] : [];
  const points = scores.map(({ server, score }) => `  ${`risk score ${score}`.padEnd(23)}at ${visible(server)}`);
  return [styled("bold", session), ...points, ...sources, ...more].join("\n");
}

export async function main(args: string[]): Promise<void> {
  const { values, words } = readCommandLine(
    args,
    { ...HOME_FLAGS, json: { type: "boolean" }, all: { type: "boolean" } },
    USAGE,
  );
  const [verb, ...named] = words;
  expectVerb(verb, "sessions", "reset");
  const { settings, control } = homeOf(values);
  const sessions = overviewOf(settings, control, serversInAudit(settings.home));
  if (verb === undefined && values.json) return printJson(sessions);
  if (verb === undefined) return console.log(sessions.map(describe).join("\n\n") || "No session remembers anything.");

  const unknown = named.find((name) => name !== "local" && !sessions.some(({ session }) => session === name));
  if (unknown) throw new SetupError(`There is no session ${JSON.stringify(unknown)}. "mcpwatch sessions" lists them.`);
  const chosen = values.all ? [EVERY_SESSION] : named.length > 0 ? named : ["local"];
  expectPerson("A session can only be reset");
  console.log(
    "An agent that still has untrusted text in its context will then be able to act on it, so start a new chat.",
  );
  if (!(await confirmed(`reset ${values.all ? "every session" : chosen.join(", ")}`))) return;
  for (const session of chosen) control.reset(session);
  console.log("Reset. Running guards follow at once.");
}
