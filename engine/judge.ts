import { LRUCache } from "lru-cache";
import type { Direction } from "../protocol/schemas.js";
import { liftFromCall, liftFromOutput } from "./control/lift.js";
import { Act } from "./flow/acts.js";
import { Call } from "./flow/call.js";
import { learnFromCall, learnFromOutput } from "./flow/learn.js";
import { type Reading, readingOf, unpromptedReading } from "./flow/reading.js";
import type { Guard } from "./guard.js";
import type { Client } from "./mcp/http.js";
import type { Message } from "./mcp/message.js";
import { Output } from "./mcp/output.js";
import type { Request } from "./mcp/requests.js";
import type { Doubts } from "./review/doubt.js";
import { doubtsIn } from "./review/doubts.js";
import { CALL_RULES, HEALTH_RULES, OUTPUT_RULES, THROTTLE_RULES } from "./rules/catalogue.js";
import { findOwnPatterns, KILLED } from "./rules/control.js";
import { poisonedDefinition } from "./rules/definitions.js";
import { applyRules, type Finding } from "./rules/rule.js";
import { destinationName, shownFrom } from "./rules/wording.js";
import type { Scan } from "./scan/scan.js";
import { atOnce, type Steps } from "./scan/steps.js";
import { maskSecrets } from "./secrets/mask.js";
import type { Session } from "./state/sessions.js";
import { learnTools } from "./tools/learn-tools.js";
import { refusalAmong } from "./verdict.js";

/** One message on its way through the pipeline. */
export interface Case {
  message: Message;
  from: Direction;
  /** Its id as it was written. */
  id: string | undefined;
  /** Its own method and tool, or those of its request, masked and cut short for the audit. */
  method: string | undefined;
  tool: string | undefined;
  /** For a response, the request that it answers. */
  request: Request | undefined;
  session: Session;
  client: Client;
  findings: Finding[];
  reading: Reading | undefined;
  /** Of a call with findings that a person could allow: a digest of exactly what it does. */
  digest: string | undefined;
  /** Of a tool call: what it does, and the local files that it names. */
  effect: "read" | "write" | "send" | undefined;
  files: string[] | undefined;
  /** A call whose `reading`, `effect` and `files` are left to `describe`, since its verdict needs none of them. */
  undescribed: Call | undefined;
  /** Of a large message that can pause: what it teaches, which must be stored before its verdict is released. */
  lessons: Steps[] | undefined;
  /** What the rules could not settle, if there is a reviewer to ask. */
  doubts: Doubts | undefined;
  /** Its entry in the audit, once it has one. */
  event: string | undefined;
}

/** Applies the rules to one message, and stores what it teaches. */
export class Judge {
  /** A task's output comes long after its call, in answer to another request. */
  private readonly tasks = new LRUCache<string, Reading>({ maxSize: 10_000, sizeCalculation: () => 1 });

  constructor(private readonly guard: Guard) {}

  fromClient(scan: Scan, subject: Case, credential: string | undefined, now: number): void {
    const { message, session, findings } = subject;
    const { mode, maxCallsPerMinute, maxScore } = this.guard.settings;
    if (this.guard.isKilled && message.tool !== undefined) {
      findings.push(KILLED);
      return;
    }
    const call = new Call(this.guard, session, subject.client, scan, message, credential, now);
    applyRules(CALL_RULES, call, findings);
    findOwnPatterns(call, "calls", findings);
    applyRules(HEALTH_RULES, call, findings);
    const isCounted = call.tool !== undefined && mode !== "protect";
    if (isCounted && maxCallsPerMinute + maxScore > 0) {
      session.caller.catchUp(now);
      applyRules(THROTTLE_RULES, call, findings);
    }
    if (findings.length > 0) liftFromCall(call, subject);
    let points = 0;
    for (const { rule } of findings) points = Math.max(points, rule.points ?? 0);
    // Past twice the limit the score stops growing, so that a caller who stops is served again within a minute or so.
    if (isCounted && points > 0 && session.caller.score(now) < 2 * maxScore) session.caller.noteOffence(points, now);
    if (message.method === undefined) return;
    const mayNameSecret = findings.length > 0 || (!call.staysLocal && session.secrets.hasAny(now));
    subject.undescribed = call;
    subject.reading = this.taskReading(scan, subject);
    if (mayNameSecret || this.guard.settings.aiUrl !== undefined) describe(subject);
    if (mayNameSecret && subject.reading) {
      // A secret may be in the very name of the call's target, which the audit and the journal keep.
      const { source } = subject.reading;
      const host = call.destinations.find(({ name }) => name === source.label);
      subject.reading = {
        ...subject.reading,
        source: { ...source, label: host ? destinationName(call, host) : shownFrom(call, source.label) },
      };
    }
    if (refusalAmong(findings, "enforce") === undefined) {
      if (isCounted && maxCallsPerMinute > 0) session.caller.noteCall(now);
      if (this.guard.settings.aiUrl !== undefined) subject.doubts = doubtsIn(call, subject);
      // A call that the reviewer stops must not have vouched for its destination.
      if (subject.doubts) subject.doubts.onPass = () => take(learnFromCall(call));
      else take(learnFromCall(call), subject.lessons);
    }
  }

  fromServer(scan: Scan, subject: Case, now: number): void {
    const { message, session, request, findings } = subject;
    const { guard } = this;
    const { tape } = scan;
    if (message.method === "notifications/tools/list_changed") session.offered.noteChange();
    if (request?.tool !== undefined) guard.breaker.noteAnswer();
    if (message.body < 0) return;
    const reading =
      request?.reading ?? this.taskReading(scan, subject) ?? unpromptedReading(guard, describeUnprompted(message));
    subject.reading = reading;
    const output = new Output(
      guard,
      session,
      scan,
      message.body,
      { reading, answers: request?.method, ownMethod: message.method },
      now,
    );
    judgeOutput(output, subject, findings);
    for (const blob of output.textBlobs()) {
      const found: Finding[] = [];
      judgeOutput(blob.output, subject, found);
      const edits = blob.reencoded(found.flatMap((finding) => finding.edits ?? []));
      for (const finding of found) findings.push({ ...finding, edits: finding.edits && edits });
    }

    if (request?.method === "tools/call") {
      const task = tape.member(message.body, "task");
      const taskId = tape.textOf(task < 0 ? message.body : task, "taskId");
      if (taskId !== undefined) this.tasks.set(`${session.id} ${taskId.slice(0, 256)}`, reading);
    } else if (output.listing?.kind === "tools") {
      // A tool that stays in the list, by an exception or the policy, can also be called.
      if (!findings.some(({ rule }) => rule.id === poisonedDefinition.id && rule.action !== "flag"))
        for (const definition of output.listing.definitions) definition.poison = undefined;
      learnTools(output, output.listing, subject.client, request?.isFirstPage ?? false);
    }
    if (guard.settings.aiUrl !== undefined && !request?.isTimedOut && !refusalAmong(findings, guard.settings.mode))
      subject.doubts = doubtsIn(output, subject);
  }

  private taskReading({ tape }: Scan, { message, session }: Case): Reading | undefined {
    if (message.tool !== undefined || !message.method?.includes("tasks")) return undefined;
    const taskId = tape.textOf(message.body, "taskId");
    const known = taskId === undefined ? undefined : this.tasks.get(`${session.id} ${taskId.slice(0, 256)}`);
    return known ?? unpromptedReading(this.guard, "a task");
  }
}

export function describe(subject: Case): void {
  const call = subject.undescribed;
  if (call === undefined) return;
  subject.undescribed = undefined;
  subject.reading ??= readingOf(call);
  if (call.tool !== undefined) subject.effect = effectOf(call);
  if (call.staysLocal && subject.findings.length === 0) subject.files = filesOf(call);
}

const MAX_FILES_NOTED = 20;

function effectOf({ isOutbound, sendsContent, destinations, profile: { verb, acts } }: Call): Case["effect"] {
  if (isOutbound && (sendsContent || (verb === "send" && destinations.length === 0))) return "send";
  return verb === "write" || verb === "send" || verb === "run" || acts !== Act.None ? "write" : "read";
}

function filesOf({ fields, scan }: Call): string[] | undefined {
  const files: string[] = [];
  for (const field of fields)
    if (field.role === "path" && field.size < 1024 && files.length < MAX_FILES_NOTED)
      files.push(maskSecrets(field.value, scan));
  return files.length > 0 ? files : undefined;
}

function judgeOutput(output: Output, subject: Case, findings: Finding[]): void {
  applyRules(OUTPUT_RULES, output, findings);
  findOwnPatterns(output, "results", findings);
  if (findings.length > 0) liftFromOutput(output, subject, findings);
  take(learnFromOutput(output), subject.lessons);
}

function take(lesson: Steps | undefined, later?: Steps[]): void {
  if (lesson && later) later.push(lesson);
  else if (lesson) atOnce(lesson);
}

function describeUnprompted({ method }: Message): string {
  if (method === undefined) return "an answer to an unknown request";
  return method.startsWith("notifications/") ? "a notification" : "a request from the server";
}
