import { findEntry, type StreamedEntry } from "../audit/entries.js";
import type { Control } from "../control/control.js";
import { type Grant, partsOf } from "../control/grant.js";
import { canBeAllowed } from "../control/lift.js";
import { SetupError } from "../errors.js";
import type { Rule } from "../rules/rule.js";
import { ASK_FORMAT, type Ask, Asks } from "./asks.js";

const MINUTE_MS = 60_000;
/** How long each kind of answer counts. One for a single call has to outlast the agent's retry. */
const SPANS = {
  once: 15 * MINUTE_MS,
  "5m": 5 * MINUTE_MS,
  "15m": 15 * MINUTE_MS,
  "1d": 24 * 60 * MINUTE_MS,
  always: undefined,
  exception: undefined,
};
/** `once` is for these exact arguments, a time or `always` for the tool, and `exception` for just this finding. */
export type Span = keyof typeof SPANS;
export const SPAN_NAMES = Object.keys(SPANS) as Span[];

export interface Permission {
  span: Span;
  /** With a time or `always`: for a tool of this name on any server. */
  allServers?: boolean;
  by: Grant["by"];
}

const REMEDIES: [RegExp, string][] = [
  [/^kill\./, 'Turn the switch off with "mcpwatch kill off".'],
  [/^policy\.|^tool\.(?:denied|not-allowed)/, "Your policy or options ask for this, so change it there."],
  [
    /^tool\.(?:changed|held)/,
    'Accept a changed tool with "mcpwatch pins accept", or allow the event that took it out of the list.',
  ],
  [/^throttle\./, 'It passes with time, or with "mcpwatch sessions reset".'],
];

const isLiftable = ({ rule, action, about }: Ask["findings"][number]): boolean =>
  about !== undefined && canBeAllowed({ id: rule, action: action as Rule["action"] });

/** Why no grant can let a refusal through, and what can, or undefined if one can. */
export function whyNotAllowable({ findings }: Pick<Ask, "findings">): string | undefined {
  const firm = findings.find((finding) => finding.action === "block" && !isLiftable(finding));
  if (!firm && findings.some(isLiftable)) return undefined;
  const rule = (firm ?? findings.find(({ action }) => action !== "flag"))?.rule;
  if (rule === undefined) return "Nothing was refused or changed, so there is nothing to allow.";
  return `No grant can set ${rule} aside. ${REMEDIES.find(([ids]) => ids.test(rule))?.[1] ?? ""}`.trimEnd();
}

/** Whether a refusal only asked for a person, so that a grant can be for its whole tool. */
export const isQuestion = ({ findings }: Pick<Ask, "findings">): boolean =>
  findings.some(isLiftable) && findings.filter(isLiftable).every(({ action }) => action === "ask");

export const canCoverTool = (ask: Ask): boolean => ask.tool !== undefined && isQuestion(ask);

/** The reason of each finding that a yes would set aside. A person must see them all, and not only the first. */
export const reasonsOf = ({ reason, findings }: Ask): string[] => [
  ...new Set([reason, ...findings.filter(isLiftable).map((finding) => finding.reason)]),
];

/** A person's side of approvals, for the terminal, the dashboard, the client's prompt and the webhook alike. */
export class Approvals {
  readonly asks: Asks;

  constructor(private readonly control: Control) {
    this.asks = new Asks(control.home);
  }

  /** The calls of the last hour that needed a person and have no answer, oldest first. */
  unanswered(): Ask[] {
    return this.asks.list().filter(({ event }) => this.control.answerTo(event) === undefined);
  }

  /** Whether a guard is holding this call now, so that an answer reaches it and not only its retry. */
  isWaiting({ event }: Ask): boolean {
    return (this.asks.list(event)[0]?.heldUntil ?? 0) > Date.now() && this.control.answerTo(event) === undefined;
  }

  /** Guards hold a call only while someone can answer. Call the result when that ends. */
  watchForAsks(): () => void {
    return this.asks.watch();
  }

  /** Throws a `SetupError` if the audit has no such event. */
  entryOf(event: string): StreamedEntry {
    const { home } = this.control;
    const entry = findEntry(home, event);
    if (!entry) throw new SetupError(`There is no event ${JSON.stringify(event)} in the audit of ${home}.`);
    return entry;
  }

  /** A call that needs a person, or any other event with findings. Throws a `SetupError` if there is none. */
  find(event: string): Ask {
    const [ask] = this.asks.list(event);
    if (ask) return ask;
    const entry = this.entryOf(event);
    const { time, server, session, tool, method, digest, reason = "", findings = [], raw } = entry;
    return {
      v: ASK_FORMAT,
      event,
      time,
      server,
      session,
      tool,
      method,
      digest,
      reason,
      findings,
      arguments: entry.from === "client" ? raw : undefined,
    };
  }

  /** The grant that `allow` would make. Throws a `SetupError` that says why, if it cannot be made. */
  termsFor(ask: Ask, { span, allServers, by }: Permission): Omit<Grant, "id" | "time"> {
    const obstacle = whyNotAllowable(ask);
    if (obstacle) throw new SetupError(obstacle);
    const kind = span === "once" || span === "exception" ? span : "tool";
    if (kind === "tool" && !canCoverTool(ask))
      throw new SetupError(
        "Only a tool call that asked for a person can be allowed for its whole tool. Make an exception instead.",
      );
    if (kind === "once" && ask.digest === undefined)
      throw new SetupError("Only a call can be allowed once. Make an exception instead.");
    if (kind !== "tool" && allServers)
      throw new SetupError("Only a grant for a time, or for always, can be for all servers.");
    const findings = ask.findings.filter(isLiftable);
    const abouts = findings.flatMap(({ about }) => partsOf(about));
    const digests = { once: [ask.digest], exception: abouts, tool: [] }[kind] as string[];
    const life = SPANS[span];
    return {
      kind,
      rules: [...new Set(findings.map(({ rule }) => rule))],
      server: allServers ? undefined : ask.server,
      tool: ask.tool,
      session: kind === "exception" ? undefined : ask.session,
      digests,
      expires: life && Date.now() + life,
      event: ask.event,
      reason: reasonsOf(ask).join(" "),
      by,
    };
  }

  /** A call that waits goes on at once, and one that does not passes when it is made again. */
  allow(ask: Ask, permission: Permission): Grant {
    return this.control.grant(this.termsFor(ask, permission));
  }

  deny({ event }: Ask): void {
    this.control.deny(event);
  }
}
