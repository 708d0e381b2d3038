import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Guard } from "../guard.js";
import type { Case } from "../judge.js";
import type { Log } from "../log.js";
import { idKey, isModern, type Message } from "../mcp/message.js";
import type { Requests } from "../mcp/requests.js";
import type { Arrival } from "../pipeline.js";
import { NONE, type Tape } from "../scan/tape.js";
import { isActedOn, type Verdict } from "../verdict.js";
import { Approvals, canCoverTool, type Span } from "./approvals.js";
import { ASK_FORMAT, type Ask } from "./asks.js";
import * as prompt from "./client-prompt.js";
import { type Ending, type Hold, Holds } from "./holds.js";
import { shownArguments } from "./shown-arguments.js";

/** From MCP 2026-07-28 on no call is held while the person thinks, so they may take longer. */
const RETRY_MS = 10 * 60_000;
const TAKES_INPUT = /^(?:tools\/call|prompts\/get|resources\/read)$/;

/** The guard's side of approvals: it finds someone to ask about a call, holds it, and takes the client's answers. */
export class Asker {
  private readonly approvals: Approvals;
  private readonly holds: Holds;
  private readonly run = randomUUID();
  /** The clients that said at their handshake that they can show a form. */
  private readonly withForms = new LRUCache<string, true>({ maxSize: 10_000, sizeCalculation: () => 1 });

  constructor(
    private readonly guard: Guard,
    private readonly requests: Requests,
    log: Log,
  ) {
    this.approvals = new Approvals(guard.control);
    this.holds = new Holds(guard, this.approvals, requests, log);
  }

  /** Learns from a handshake whether the client can show a form, and from a cancellation that a call must not run. */
  note(tape: Tape, { message, method, from, session }: Case, arrival: Arrival): void {
    const own = `${this.run} ${arrival.conn}`;
    if (method === "notifications/cancelled") {
      const id = tape.member(message.body, "requestId");
      if (from === "server" || id === NONE || (this.guard.settings.hold === "never" && this.holds.isEmpty)) return;
      this.approvals.asks.cancel(this.requestName(tape.source(id), session.id, arrival));
      this.holds.look();
    } else if (from === "client") {
      if (prompt.showsForms(tape, tape.member(message.body, "capabilities"))) this.withForms.set(own, true);
    } else if (arrival.http?.sessionId && this.withForms.has(own)) {
      // Over HTTP, the answer gives the client the id by which it is known from then on.
      this.withForms.set(this.clientName(session.id, arrival), true);
    }
  }

  /** Finds a way to ask about a call that has been refused, and returns its verdict with that way in it. */
  ask(tape: Tape, subject: Case, refusal: Verdict, arrival: Arrival): Verdict {
    const { event = "", reason = "" } = refusal;
    const { message, id, session } = subject;
    if (id === undefined) return refusal;
    const { settings, hasher } = this.guard;
    const ask = askOf(this.guard, tape, subject, reason, event);
    const request = this.requestName(id, session.id, arrival);
    const meta = tape.member(message.body, "_meta");
    const hasForms = prompt.showsForms(tape, tape.member(meta, "io.modelcontextprotocol/clientCapabilities"));
    if (settings.askClient && hasForms && isModern(tape, message) && TAKES_INPUT.test(message.method ?? "")) {
      const ticket = { event, expires: arrival.now + RETRY_MS, own: prompt.membersOf(tape, message, "answers") };
      if (!this.approvals.asks.add(request, ask)) return refusal;
      return {
        ...refusal,
        reply: prompt.inputRequired(id, ask, prompt.signed(hasher, this.audienceOf(session.id), ticket)),
      };
    }
    const canPrompt =
      settings.askClient &&
      this.requests.hasListener(arrival.conn) &&
      this.withForms.has(this.clientName(session.id, arrival));
    const isHeld =
      settings.hold !== "never" && (canPrompt || this.canReachOthers()) && this.holds.hasRoomFor(tape.bytes);
    const holdMs = 1000 * settings.holdSeconds;
    if (isHeld) ask.heldUntil = arrival.now + holdMs;
    const isKept = (isHeld || settings.keepBodiesHours > 0) && this.approvals.asks.add(request, ask);
    if (!isHeld || !isKept) return refusal;
    const promptId = canPrompt
      ? prompt.signed(hasher, this.audienceOf(session.id), { event, expires: arrival.now + holdMs })
      : undefined;
    this.holds.add(
      { ask, request, bytes: Buffer.from(tape.bytes), context: arrival.context, refusal, promptId },
      holdMs,
    );
    return { ...refusal, holdMs };
  }

  /** Starts asking about a call that is held. False if there is no such call. */
  wait(event: string, onEnd: (hold: Hold, ending: Ending) => void): boolean {
    const hold = this.holds.get(event);
    if (hold === undefined) return false;
    const tell = (message: object): void =>
      this.requests.tell(hold.context.conn, "client", JSON.stringify({ jsonrpc: "2.0", ...message }));
    const isWaiting = this.holds.wait(event, (ending) => {
      if (hold.promptId) tell({ method: "notifications/cancelled", params: { requestId: hold.promptId } });
      onEnd(hold, ending);
    });
    if (isWaiting && hold.promptId) tell({ id: hold.promptId, ...prompt.questionOf(hold.ask) });
    return isWaiting;
  }

  /** Whether a client's response is to a question of ours, and so not for the server. */
  takeResponse(tape: Tape, message: Message, session: string): boolean {
    const ticket = prompt.verified(this.guard.hasher, this.audienceOf(session), tape.text(message.id));
    // It may be for another guard further in.
    if (ticket === undefined) return false;
    const hold = this.holds.get(ticket.event);
    if (hold?.promptId === undefined) return true;
    hold.promptId = undefined;
    const choice = prompt.choiceIn(tape, message.body);
    if (choice === undefined) hold.isHopeless = !this.canReachOthers();
    else this.answer(hold.ask, choice);
    this.holds.look();
    return true;
  }

  /** If a request is a retry with the answer to a question of ours: its event, and the request without that answer. */
  takeRetry(tape: Tape, message: Message, session: string, now: number): { event: string; bytes: Buffer } | undefined {
    const ticket = prompt.verified(
      this.guard.hasher,
      this.audienceOf(session),
      tape.textOf(message.body, "requestState") ?? "",
    );
    if (ticket === undefined) return undefined;
    const [ask] = this.approvals.asks.list(ticket.event);
    const choice = prompt.choiceInRetry(tape, message);
    if (ask && choice && ticket.expires > now) this.answer(ask, choice);
    return { event: ticket.event, bytes: prompt.withoutOurAnswer(tape, message, ticket.own) };
  }

  /** Ends the wait of the calls on a connection, or on any. */
  cancel(conn: string | undefined, ending: Ending): void {
    this.holds.endAll(({ context }) => conn === undefined || (context.conn ?? "") === conn, ending);
  }

  /** Only the first answer counts, so that sending one again gains nothing. */
  private answer(ask: Ask, choice: Span | "deny"): void {
    if (choice === "deny") this.approvals.deny(ask);
    else if (this.guard.control.answerTo(ask.event) === undefined)
      this.approvals.allow(ask, { span: canCoverTool(ask) ? choice : "once", by: "client" });
  }

  /** With the server's name in it, a guard further out passes on the answers that are for this one. */
  private audienceOf(session: string): string {
    return `${session} ${this.guard.serverName}`;
  }

  private canReachOthers(): boolean {
    const { hold, approvalWebhook } = this.guard.settings;
    return hold === "always" || approvalWebhook !== undefined || this.approvals.asks.isWatched;
  }

  /** Over Streamable HTTP a client has many connections, which any worker may serve. */
  private clientName(session: string, { conn, http }: Arrival): string {
    return http && !this.requests.isStream(conn) ? `${session} ${http.sessionId}` : `${this.run} ${conn}`;
  }

  private requestName(id: string, session: string, arrival: Arrival): string {
    return this.guard.hasher.name(`${this.guard.serverName} ${this.clientName(session, arrival)} ${idKey(id)}`);
  }
}

function askOf(guard: Guard, tape: Tape, subject: Case, reason: string, event: string): Ask {
  const { method, tool, session, digest, findings } = subject;
  return {
    v: ASK_FORMAT,
    event,
    time: new Date().toISOString(),
    server: guard.serverName,
    session: session.id,
    tool,
    method,
    arguments: shownArguments(guard, tape, subject, Date.now()),
    digest,
    reason,
    // What the mode only records is no part of the question, and so none of its grant.
    findings: findings.map((finding) => {
      const { rule, reason, about } = finding;
      return { rule: rule.id, action: isActedOn(finding, guard.settings.mode) ? rule.action : "flag", reason, about };
    }),
  };
}
