import type { Direction } from "../protocol/schemas.js";
import type { Asker } from "./approvals/asker.js";
import type { Topic } from "./audit/recorder.js";
import { LimitError, messageOf } from "./errors.js";
import type { Guard } from "./guard.js";
import { type Case, Judge } from "./judge.js";
import type { Log } from "./log.js";
import { clientOf, type HttpRequest, sessionKey } from "./mcp/http.js";
import type { Message } from "./mcp/message.js";
import { otherSide, type Requests } from "./mcp/requests.js";
import { HTTP_RULES } from "./rules/catalogue.js";
import { DENIED } from "./rules/control.js";
import { failureFinding, incompleteScan } from "./rules/failure.js";
import { applyRules, type Exchange, type Finding } from "./rules/rule.js";
import { shown } from "./rules/wording.js";
import { MAX_MATCHES, type Scan } from "./scan/scan.js";
import type { Steps } from "./scan/steps.js";
import { NONE } from "./scan/tape.js";
import { maskSecrets } from "./secrets/mask.js";
import { type Context, refusalAmong } from "./verdict.js";

const LONGEST_AUDITED_NAME = 200;
const FAILURE_LOG_MS = 10_000;

/** The context of one message, with its defaults filled in. */
export interface Arrival {
  context: Context;
  conn: string;
  from: Direction | undefined;
  user: string | undefined;
  http: HttpRequest | undefined;
  now: number;
  /** The event under which a person has been asked about this call already. */
  askedAs: string | undefined;
}

/** Makes a case of each message: whose it is, what it answers, and what the rules find in it. */
export class Hearing {
  private readonly judge: Judge;
  private failureLoggedAt = 0;

  constructor(
    private readonly guard: Guard,
    private readonly requests: Requests,
    private readonly asker: Asker,
    private readonly log: Log,
  ) {
    this.judge = new Judge(guard);
  }

  hear(scan: Scan, message: Message, arrival: Arrival, canPause: boolean): Case {
    const { conn, user, http, now } = arrival;
    const { sessions } = this.guard;
    const id = message.id === NONE ? undefined : scan.tape.source(message.id);
    const from = arrival.from ?? this.requests.senderOf(conn, message.method, id);
    const isAnswer = message.method === undefined && id !== undefined;
    const request = isAnswer ? this.requests.settle(conn, otherSide(from), id) : undefined;
    const session = sessions.get(request && !user ? request.session : sessionKey(user, http));
    const method = request?.method ?? audited(message.method, scan);
    const tool = request?.tool ?? audited(message.tool, scan);
    const subject: Case = {
      message,
      from,
      id,
      method,
      tool,
      request,
      session,
      client: request?.client ?? clientOf(conn, http),
      findings: [],
      reading: undefined,
      digest: undefined,
      effect: undefined,
      files: undefined,
      undescribed: undefined,
      lessons: canPause ? [] : undefined,
      doubts: undefined,
      event: undefined,
    };
    if (http) this.checkHttp(arrival, from, subject.findings, { tape: scan.tape, message });
    try {
      if (from === "server") this.judge.fromServer(scan, subject, now);
      else if (arrival.askedAs && this.guard.control.answerTo(arrival.askedAs) === "deny")
        subject.findings.push(DENIED);
      // A request that a foreign page made must not count against the session that it borrowed.
      else if (!refusalAmong(subject.findings, this.guard.settings.mode))
        this.judge.fromClient(scan, subject, http?.credential, now);
      sessions.weigh(session);
      if (method === "initialize" || method === "notifications/cancelled") this.asker.note(scan.tape, subject, arrival);
      if (!canPause) expectAllMatches(scan);
      if (this.guard.trouble) throw this.guard.trouble;
    } catch (error) {
      subject.findings.push(this.failure(error, now));
    }
    return subject;
  }

  *learn(scan: Scan, cases: Case[], now: number): Steps {
    for (const { lessons = [], findings } of cases) {
      try {
        for (const lesson of lessons) yield* lesson;
        expectAllMatches(scan);
      } catch (error) {
        findings.push(this.failure(error, now));
      }
    }
    yield;
  }

  checkHttp({ conn, user, http, now }: Arrival, from: Direction, findings: Finding[], body?: Exchange["body"]): void {
    if (http === undefined) return;
    const { guard } = this;
    const sessionId = from === "client" ? http.sessionId : http.context.sessionId;
    const exchange: Exchange = { guard, http, change: undefined, isForStream: this.requests.isStream(conn), body };
    try {
      if (sessionId) exchange.change = guard.owners.claim(sessionId, user, http.credential, now);
    } catch (error) {
      findings.push(this.failure(error, now));
    }
    if (from === "client") applyRules(HTTP_RULES, exchange, findings);
  }

  failure(error: unknown, now: number): Finding {
    if (error instanceof LimitError) return { rule: incompleteScan, reason: error.message };
    if (now - this.failureLoggedAt > FAILURE_LOG_MS) {
      this.failureLoggedAt = now;
      this.log(`A message could not be checked: ${shown(messageOf(error), 200)}.`);
    }
    return failureFinding(error, this.guard.settings.failOpen);
  }
}

/** For after a message's last search, which is one of its lessons. */
function expectAllMatches(scan: Scan): void {
  if (scan.hasTooManyMatches) throw new LimitError(MAX_MATCHES, "suspicious places of one kind");
}

function audited(name: string | undefined, scan: Scan): string | undefined {
  return name && maskSecrets(name, scan).slice(0, LONGEST_AUDITED_NAME);
}

export function topicOf(
  scan: Scan,
  { message, from, id, method, tool, request, session, reading, digest, effect, files }: Case,
): Topic {
  const { tape } = scan;
  const type = message.method === undefined ? "response" : id === undefined ? "notification" : "request";
  const bytes = tape.end(message.token) - tape.start(message.token);
  return {
    session: session.id,
    from,
    type,
    request: request?.event,
    method,
    tool,
    target: reading?.source.label,
    bytes,
    digest,
    effect,
    files,
    content: { scan, message, session },
  };
}
