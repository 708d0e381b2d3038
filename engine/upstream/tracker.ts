import type { AuditLog } from "../audit/audit-log.js";
import { record, type Topic } from "../audit/recorder.js";
import type { Guard } from "../guard.js";
import type { Case } from "../judge.js";
import { isModern } from "../mcp/message.js";
import { errorReply, INTERNAL_ERROR } from "../mcp/replies.js";
import type { Request, Requests } from "../mcp/requests.js";
import { serverGone, serverSilent } from "../rules/failure.js";
import type { Finding, Rule } from "../rules/rule.js";
import { NONE, type Tape, type Token } from "../scan/tape.js";
import { maskSecrets } from "../secrets/mask.js";
import { refusalOf } from "../verdict.js";
import { TimeOuts } from "./time-outs.js";

function sourceOf(tape: Tape, object: Token, name: string): string | undefined {
  const token = tape.member(object, name);
  return token === NONE ? undefined : tape.source(token);
}

/** Follows each request that was passed on until it has an answer, and gives it one if its server does not. */
export class Tracker {
  private readonly timeOuts: TimeOuts;

  constructor(
    private readonly guard: Guard,
    private readonly requests: Requests,
    private readonly audit: AuditLog,
  ) {
    this.timeOuts = new TimeOuts(guard, requests, (conn, request) => this.timeOut(conn, request));
  }

  noteDelivered(tape: Tape, subject: Case, conn: string): void {
    const { message, from, id, method, tool, session, client, reading, event } = subject;
    if (message.method === undefined || method === undefined) return;
    if (id !== undefined) {
      const isTimed = tool !== undefined && from === "client" && this.requests.hasListener(conn);
      const request: Request = {
        id,
        method,
        tool,
        event,
        isModern: isModern(tape, message),
        isFirstPage: tool === undefined && tape.textOf(message.body, "cursor") === undefined,
        session: session.key,
        client,
        reading,
        isCancelled: false,
        isTimedOut: false,
        heardAt: undefined,
        progressToken: isTimed ? sourceOf(tape, tape.member(message.body, "_meta"), "progressToken") : undefined,
      };
      this.requests.add(conn, from, request);
      if (!isTimed) return;
      this.timeOuts.start(request);
      this.guard.breaker.noteCall();
    } else if (method === "notifications/cancelled") {
      const cancelledId = sourceOf(tape, message.body, "requestId");
      const cancelled = cancelledId === undefined ? undefined : this.requests.find(conn, from, cancelledId);
      if (cancelled) cancelled.isCancelled = true;
    } else if (method === "notifications/progress" && from === "server") {
      const token = sourceOf(tape, message.body, "progressToken");
      if (token !== undefined) this.timeOuts.noteProgress(conn, token);
    }
  }

  /** Forgets a connection. Given why its server is gone, returns an error for each request that still waits. */
  close(conn: string, reason?: string): Buffer[] {
    const waiting = reason === undefined ? [] : this.requests.waiting(conn);
    this.requests.close(conn);
    if (waiting.some(({ tool }) => tool !== undefined)) this.guard.breaker.noteFailure();
    return waiting.map((request) => Buffer.from(this.failure(request, serverGone, maskSecrets(reason ?? ""))));
  }

  stop(): void {
    this.timeOuts.stop();
  }

  private timeOut(conn: string, request: Request): void {
    const reason = `The server gave no answer or progress for ${this.guard.settings.callTimeoutSeconds} s, so the call was cancelled (the callTimeoutSeconds option sets this).`;
    request.isCancelled = true;
    request.isTimedOut = true;
    this.guard.breaker.noteFailure();
    const params = `{"requestId":${request.id},"reason":"The call timed out."}`;
    this.requests.tell(conn, "server", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":${params}}`);
    this.requests.tell(conn, "client", this.failure(request, serverSilent, reason));
  }

  private failure(
    { id, method, tool, isModern, session, event: request }: Request,
    rule: Rule,
    reason: string,
  ): string {
    const finding: Finding = { rule, reason, code: INTERNAL_ERROR };
    const topic: Topic = {
      session: this.guard.sessions.get(session).id,
      from: "server",
      type: "response",
      request,
      method,
      tool,
      bytes: 0,
    };
    const event = record(this.audit, Date.now(), topic, [finding], finding, this.guard.settings.mode);
    return errorReply(id, refusalOf(finding, event), isModern);
  }
}
