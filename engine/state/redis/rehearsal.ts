import { carriesTicket } from "../../approvals/client-prompt.js";
import type { Guard } from "../../guard.js";
import { type Arrival, Hearing } from "../../hearing.js";
import { HttpRequest } from "../../mcp/http.js";
import { type Message, readMessages } from "../../mcp/message.js";
import { DEFAULT_CONNECTION, type Pipeline } from "../../pipeline.js";
import type { Scan } from "../../scan/scan.js";
import { NONE } from "../../scan/tape.js";
import type { Context } from "../../verdict.js";
import type { Session } from "../sessions.js";
import type { Rounds } from "./rounds.js";

/**
 * Hears a message only to see what it reads and writes. A hearing audits nothing and asks no person or model, and the
 * few things that it changes in memory are put back.
 */
export class Rehearsal {
  private readonly hearing: Hearing;

  constructor(
    private readonly guard: Guard,
    private readonly pipeline: Pipeline,
    private readonly rounds: Rounds,
  ) {
    this.hearing = new Hearing(guard, pipeline.requests, pipeline.asker, () => {});
  }

  /** Without a scan it is a bare HTTP request. */
  run(scan: Scan | undefined, context: Context, askedAs?: string): void {
    const { conn = DEFAULT_CONNECTION, from, session } = context;
    const http = context.http && new HttpRequest(context.http);
    const arrival: Arrival = { context, conn, from, user: session || undefined, http, now: Date.now(), askedAs };
    if (scan === undefined) {
      this.hearing.checkHttp(arrival, "client", []);
      return;
    }
    const messages = scan.fault ?? (scan.hasInnerCr && !http ? "cr" : readMessages(scan.tape));
    // The pipeline does not hear these as they are.
    if (Array.isArray(messages) && !carriesTicket(scan.tape, messages[0])) this.hear(scan, messages, arrival);
  }

  private hear(scan: Scan, messages: Message[], arrival: Arrival): void {
    const { sessions } = this.guard;
    const { requests } = this.pipeline;
    const ids = messages.flatMap(({ method, id }) => (method === undefined && id !== NONE ? scan.tape.source(id) : []));
    const answered = (["client", "server"] as const).flatMap((side) =>
      ids.map((id) => ({ side, request: requests.find(arrival.conn, side, id) })),
    );
    const used = new Map<Session, Pick<Session, "page" | "lastAct">>();
    sessions.onUse = (session) => {
      if (!used.has(session)) used.set(session, { page: session.page, lastAct: session.lastAct });
    };
    for (const message of messages) this.hearing.hear(scan, message, arrival, false);
    sessions.onUse = undefined;

    for (const { side, request } of answered) if (request) requests.add(arrival.conn, side, request);
    for (const [session, before] of used) {
      Object.assign(session, before);
      // The audit masks these in what it keeps of the message.
      this.rounds.alsoRead(() => {
        for (const memory of [session.secrets, session.personal]) memory.hasAny(arrival.now);
      });
    }
  }
}
