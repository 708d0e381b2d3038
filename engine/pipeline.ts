import { LARGE_BYTES } from "../protocol/limits.js";
import type { HttpContext } from "../protocol/schemas.js";
import { Asker } from "./approvals/asker.js";
import { carriesTicket } from "./approvals/client-prompt.js";
import type { AuditLog } from "./audit/audit-log.js";
import { record, type Topic } from "./audit/recorder.js";
import type { Guard } from "./guard.js";
import { type Arrival, Hearing, topicOf } from "./hearing.js";
import { type Case, describe } from "./judge.js";
import type { Log } from "./log.js";
import { HttpRequest, sessionKey } from "./mcp/http.js";
import { isModern, type Message, readMessages } from "./mcp/message.js";
import { errorReply, joined, replacement } from "./mcp/replies.js";
import { type Listener, Requests } from "./mcp/requests.js";
import type { Mode } from "./options/declared.js";
import { Reviewer } from "./review/reviewer.js";
import { inputFinding } from "./rules/input.js";
import type { Finding } from "./rules/rule.js";
import { applyEdits, type Edit, removals } from "./scan/edits.js";
import { Scan } from "./scan/scan.js";
import { inTurns } from "./scan/steps.js";
import { ARRAY } from "./scan/tape.js";
import { type Problem, Unreadable } from "./unreadable.js";
import { Tracker } from "./upstream/tracker.js";
import {
  ALLOW,
  type Context,
  DROP,
  isActedOn,
  leadingFinding,
  refusalAmong,
  refusalOf,
  type Verdict,
  verdictOn,
} from "./verdict.js";

export type { Arrival };

export const DEFAULT_CONNECTION = "";

/** The one way from a scanned message to its verdict, whichever proxy or adapter it came through. */
export class Pipeline {
  readonly requests: Requests;
  readonly asker: Asker;
  private readonly tracker: Tracker;
  private readonly hearing: Hearing;
  /** Made at the first doubt, which only an engine with `aiUrl` has. */
  private reviewer: Reviewer | undefined;
  /** A message without findings, whose place in the audit and among the requests can wait until it is on its way. */
  private unrecorded: { scan: Scan; subject: Case; arrival: Arrival } | undefined;

  constructor(
    private readonly guard: Guard,
    private readonly audit: AuditLog,
    listeners: ReadonlyMap<string, Listener>,
    log: Log,
  ) {
    this.requests = new Requests(listeners);
    this.asker = new Asker(guard, this.requests, log);
    this.tracker = new Tracker(guard, this.requests, audit);
    this.hearing = new Hearing(guard, this.requests, this.asker, log);
  }

  private get mode(): Mode {
    return this.guard.settings.mode;
  }

  /** A review that has no answer yet goes on in the background. */
  decide(scan: Scan, context: Context, askedAs?: string): Verdict {
    const verdict = this.run(scan, this.arrive(context, askedAs), false) as Verdict;
    this.recordAllowed();
    return verdict;
  }

  /** As `decide`, for a caller that can wait for a review. The scan must stay alive until `recordAllowed`. */
  decideInTime(scan: Scan, context: Context, askedAs?: string): Verdict | Promise<Verdict> {
    return this.run(scan, this.arrive(context, askedAs), true);
  }

  recordAllowed(): void {
    if (this.unrecorded === undefined) return;
    const { scan, subject, arrival } = this.unrecorded;
    this.unrecorded = undefined;
    describe(subject);
    subject.event = record(this.audit, arrival.now, topicOf(scan, subject), subject.findings, undefined, this.mode);
    this.tracker.noteDelivered(scan.tape, subject, arrival.conn);
  }

  /** Judges an HTTP request that carries no message. */
  decideRequest(context: Context & { http: HttpContext }): Verdict {
    const arrival = this.arrive(context);
    const findings: Finding[] = [];
    this.hearing.checkHttp(arrival, "client", findings);
    const refusal = refusalAmong(findings, this.mode);
    if (!refusal && context.http.method === "GET") this.requests.open(arrival.conn).isStream = true;
    if (findings.length === 0) return ALLOW;
    const topic: Topic = { session: this.sessionId(arrival), from: "client", type: "http", bytes: 0 };
    const event = record(this.audit, arrival.now, topic, findings, refusal, this.mode);
    const verdict = verdictOn(findings, event, this.mode);
    if (refusal) verdict.reply = Buffer.from(errorReply("null", refusalOf(refusal, event), false));
    return verdict;
  }

  close(conn: string, reason?: string): Buffer[] {
    this.recordAllowed();
    this.asker.cancel(conn, reason === undefined ? "cancelled" : "unanswered");
    return this.tracker.close(conn, reason);
  }

  stop(): void {
    this.recordAllowed();
    this.asker.cancel(undefined, "unanswered");
    this.tracker.stop();
    this.reviewer?.stop();
  }

  private run(scan: Scan, arrival: Arrival, canWait: boolean): Verdict | Promise<Verdict> {
    const messages = scan.fault ?? (scan.hasInnerCr && !arrival.http ? "cr" : readMessages(scan.tape));
    if (!Array.isArray(messages)) return this.decideUnreadable(scan.tape.bytes, messages, arrival);
    const answered = this.decideAnswer(scan, messages[0], arrival);
    if (answered) return answered;
    // A remote store takes all that a message teaches in its one round trip.
    const canPause = canWait && scan.tape.bytes.length > LARGE_BYTES && !this.guard.control.store.isRemote;
    const first = this.hearing.hear(scan, messages[0], arrival, canPause);
    if (messages.length > 1 || first.findings.length > 0 || first.request?.isTimedOut || first.doubts || canPause) {
      const cases = [first, ...messages.slice(1).map((message) => this.hearing.hear(scan, message, arrival, canPause))];
      cases.forEach(describe);
      // A rehearsal may not know all of the secrets to mask, nor whether a doubtful call will pass.
      const settle = (): Verdict | Promise<Verdict> =>
        cases.some(({ doubts }) => doubts) && !this.guard.control.store.isRehearsing
          ? this.review(scan, cases, arrival, canWait)
          : this.conclude(scan, cases, arrival);
      return canPause ? inTurns(this.hearing.learn(scan, cases, arrival.now)).then(settle) : settle();
    }
    this.unrecorded = { scan, subject: first, arrival };
    return ALLOW;
  }

  private review(scan: Scan, cases: Case[], arrival: Arrival, canWait: boolean): Verdict | Promise<Verdict> {
    this.reviewer ??= new Reviewer(this.guard, this.audit, (error, now) => this.hearing.failure(error, now));
    const { reviewer } = this;
    const reviews = reviewer.begin(cases);
    const finish = (): Verdict => {
      for (const review of reviews) reviewer.apply(review);
      const verdict = this.conclude(scan, cases, { ...arrival, now: Date.now() });
      for (const review of reviews) reviewer.follow(review, topicOf(scan, review.subject));
      return verdict;
    };
    return (canWait && reviewer.wait(reviews, arrival.conn)?.then(finish)) || finish();
  }

  private arrive(context: Context, askedAs?: string): Arrival {
    const { conn = DEFAULT_CONNECTION, from, session, http } = context;
    this.recordAllowed();
    this.guard.journal.turn++;
    return {
      context,
      conn,
      from,
      user: session || undefined,
      http: http && new HttpRequest(http),
      now: Date.now(),
      askedAs,
    };
  }

  /** The verdict on a message in which the client answers a question of ours. */
  private decideAnswer({ tape }: Scan, message: Message, arrival: Arrival): Verdict | undefined {
    if (arrival.from === "server" || message.token !== 0 || !carriesTicket(tape, message)) return undefined;
    try {
      if (message.method === undefined)
        return this.asker.takeResponse(tape, message, this.sessionId(arrival)) ? DROP : undefined;
      const retry = this.asker.takeRetry(tape, message, this.sessionId(arrival), arrival.now);
      if (retry === undefined) return undefined;
      const verdict = this.decide(Scan.of(retry.bytes), arrival.context, retry.event);
      return verdict.verdict === "allow" ? { forward: retry.bytes, ...verdict } : verdict;
    } catch (error) {
      // The answer could not be stored, so the message is judged as one without it.
      this.hearing.failure(error, arrival.now);
      return undefined;
    }
  }

  private sessionId({ user, http }: Arrival): string {
    return this.guard.sessions.get(sessionKey(user, http)).id;
  }

  /** A batch of requests is delivered whole or not at all. In a batch of responses, each stands alone. */
  private conclude(scan: Scan, cases: Case[], arrival: Arrival): Verdict {
    const { conn, now } = arrival;
    const { tape } = scan;
    const { mode } = this;
    const findings = cases.flatMap((subject) => subject.findings);
    const leading = findings.length > 0 ? leadingFinding(findings, mode) : undefined;
    const areAnswers = cases[0].message.method === undefined;
    const batchRefusal = areAnswers ? undefined : refusalAmong(findings, mode);
    const edits: Edit[] = findings.flatMap((finding) => (isActedOn(finding, mode) && finding.edits) || []);
    const replies: string[] = [];
    let leadingEvent: string | undefined;
    for (const subject of cases) {
      const { message, id, request } = subject;
      const own = refusalAmong(subject.findings, mode);
      const refusal = own ?? batchRefusal;
      const recorded = refusal && !own ? [refusal] : subject.findings;
      const event = record(this.audit, now, topicOf(scan, subject), recorded, refusal, mode);
      subject.event = event;
      if (leading && subject.findings.includes(leading)) leadingEvent = event;
      if (refusal === undefined) {
        this.tracker.noteDelivered(tape, subject, conn);
      } else if (areAnswers) {
        const json = replacement(id ?? "null", refusalOf(refusal, event), request);
        edits.push({ start: tape.start(message.token), end: tape.end(message.token), json });
      } else if (id !== undefined) {
        replies.push(errorReply(id, refusalOf(refusal, event), isModern(tape, message)));
      }
    }
    const isAlone = tape.kind(0) !== ARRAY;
    // Its client has had an error under this id already.
    const late = cases.filter(({ request }) => request?.isTimedOut);
    if (late.length === cases.length) return DROP;
    if (late.length > 0) edits.unshift(...removals(tape, 0, new Set(late.map(({ message }) => message.token))));
    if (leading === undefined)
      return late.length > 0 ? { verdict: "allow", forward: applyEdits(tape.bytes, edits) } : ALLOW;
    const verdict = verdictOn(findings, leadingEvent, mode);
    if (replies.length > 0) verdict.reply = joined(replies, !isAlone);
    else if (edits.length > 0 && !batchRefusal) verdict.forward = applyEdits(tape.bytes, edits);
    if (!isAlone || !verdict.pending || arrival.askedAs) return verdict;
    try {
      return this.asker.ask(tape, cases[0], verdict, arrival);
    } catch (error) {
      this.hearing.failure(error, now);
      return verdict;
    }
  }

  private decideUnreadable(bytes: Buffer, problem: Problem, arrival: Arrival): Verdict {
    const unreadable = new Unreadable(bytes, problem, this.requests, arrival.conn, arrival.from);
    const { from } = unreadable;
    const { http, now } = arrival;
    const findings: Finding[] = [];
    this.hearing.checkHttp(arrival, from, findings);
    if (!http || !unreadable.isOtherTraffic(http)) findings.push(inputFinding(problem));
    if (findings.length === 0) return ALLOW;
    // Only the start of an overlong message was kept, so no mode can pass it on.
    const mode = problem === "size" ? "enforce" : this.mode;
    const refusal = refusalAmong(findings, mode);
    const topic: Topic = { session: this.sessionId(arrival), from, type: "unreadable", bytes: bytes.length };
    const event = record(this.audit, now, topic, findings, refusal, mode);
    return {
      ...verdictOn(findings, event, mode),
      ...unreadable.answer(refusal && refusalOf(refusal, event), http !== undefined),
    };
  }
}
