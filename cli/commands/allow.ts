import { setTimeout as sleep } from "node:timers/promises";
import { Approvals, canCoverTool, isQuestion, type Permission, type Span } from "../../engine/approvals/approvals.js";
import type { Ask } from "../../engine/approvals/asks.js";
import { SetupError } from "../../engine/errors.js";
import { confirmed, expectPerson, isYes, typedAnswer } from "../confirm.js";
import { describeAsk, describeGrant } from "../describe.js";
import { oneWord, readCommandLine } from "../flags.js";
import { HOME_FLAGS, homeOf } from "../home.js";
import { printJson, wrapped } from "../terminal.js";

const USAGE = `Usage: mcpwatch allow ID [--once | --for 5m|15m|1d | --always | --exception] [--all-servers]
       mcpwatch allow [--json]
       mcpwatch allow --watch

Allows the call that a refusal's id names. One that waits goes on at once, and any other passes when it is made again.
It takes a yes typed at a terminal, so that an agent cannot do it. Without an id, lists the calls that need a person.

  --once         This call, with exactly these arguments. The default for a call that asked for a person.
  --for TIME     Every call of this tool that the same rules ask about, for that long
  --always       The same, until the grant is revoked
  --all-servers  With --for or --always: a tool of this name on any server
  --exception    Clear a false alarm: just this finding, for good. The default for anything else.
  --watch        Stay, and ask about each call as it comes. While it runs, guards hold such calls.

Example:
  mcpwatch allow 5c1e09a73 --for 15m`;

const FLAGS = {
  ...HOME_FLAGS,
  once: { type: "boolean" },
  for: { type: "string" },
  always: { type: "boolean" },
  exception: { type: "boolean" },
  "all-servers": { type: "boolean" },
  watch: { type: "boolean" },
  json: { type: "boolean" },
} as const;
const NONE_WAITS = 'No call needs a person. For the ids of other refusals and cuts: "mcpwatch logs --risky".';
const TIMES = ["5m", "15m", "1d"];
const WATCH_MS = 100;

function spanOf(flags: Record<string, unknown>): Span | undefined {
  if (flags.for !== undefined && !TIMES.includes(flags.for as string))
    throw new SetupError(`The option --for must be one of ${TIMES.join(", ")}, not ${JSON.stringify(flags.for)}.`);
  const given = [flags.for, ...["once", "always", "exception"].filter((name) => flags[name])].filter(Boolean);
  if (given.length > 1) throw new SetupError("Give only one of --once, --for, --always and --exception.");
  return given[0] as Span | undefined;
}

function grant(approvals: Approvals, ask: Ask, permission: Permission): void {
  const isListed = /^(?:initialize|server\/discover)$|\/list$/.test(ask.method ?? "");
  const retry = isListed ? "Restart the client, so that it asks the server again." : "Have the agent try again.";
  const next = approvals.isWaiting(ask) ? "The call goes on." : retry;
  const { id } = approvals.allow(ask, permission);
  console.log(`Allowed. ${next} To undo it: mcpwatch grants revoke ${id}`);
}

async function watch(approvals: Approvals): Promise<void> {
  const stop = approvals.watchForAsks();
  process.on("exit", stop).on("SIGINT", () => process.exit());
  console.log("Waiting for calls that need a person. Ctrl-C ends this.");
  const seen = new Set<string>();
  for (;;) {
    const ask = approvals.unanswered().find(({ event, heldUntil = 0 }) => heldUntil > Date.now() && !seen.has(event));
    if (ask === undefined) {
      // What is typed now is dropped, or it would answer a question that nobody has seen.
      process.stdin.resume();
      await sleep(WATCH_MS);
      continue;
    }
    seen.add(ask.event);
    console.log(`\n${describeAsk(ask)}`);
    const answer = await typedAnswer(
      "\nType yes to allow it once, or 5m, 15m, 1d or always. Anything else denies it: ",
    );
    if (answer === undefined) return stop();
    const span = isYes(answer) ? "once" : [...TIMES, "always"].find((each) => each === answer);
    if (span) {
      grant(approvals, ask, { span: canCoverTool(ask) ? (span as Span) : "once", by: "terminal" });
    } else if (approvals.isWaiting(ask)) {
      approvals.deny(ask);
      console.log("Denied.");
    } else {
      console.log("That call no longer waits.");
    }
  }
}

export async function main(args: string[]): Promise<void> {
  const { values, words } = readCommandLine(args, FLAGS, USAGE);
  const chosen = spanOf(values);
  const approvals = new Approvals(homeOf(values).control);
  if (words.length === 0 && values.watch) {
    expectPerson("Calls can only be allowed");
    return watch(approvals);
  }
  if (words.length === 0 && chosen === undefined) {
    const asks = approvals.unanswered();
    if (values.json) return printJson(asks);
    return console.log(asks.map(describeAsk).join("\n\n") || NONE_WAITS);
  }
  const ask = approvals.find(oneWord(words, "allow", "the id of a refusal"));
  const span = chosen ?? (isQuestion(ask) ? "once" : "exception");
  const permission: Permission = { span, allServers: values["all-servers"] === true, by: "terminal" };
  const terms = approvals.termsFor(ask, permission);
  expectPerson("A call can only be allowed");
  console.log(`${describeAsk(ask)}\n\n${wrapped(`This grants ${describeGrant(terms)}.`, "")}`);
  if (await confirmed("allow it")) grant(approvals, ask, permission);
}
