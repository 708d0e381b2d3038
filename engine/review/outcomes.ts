// What a reviewer's answers come to: findings, and marks on the session.
import { Suspicion } from "../flow/request-memory.js";
import type { Guard } from "../guard.js";
import type { Finding } from "../rules/rule.js";
import { shown } from "../rules/wording.js";
import type { Session } from "../state/sessions.js";
import { isActedOn } from "../verdict.js";
import type { Answer } from "./client.js";
import type { Doubt, Lesson } from "./doubt.js";
import type { Opinion } from "./prompt.js";
import { harmlessReason } from "./reason.js";
import { cleanReview, missingReview } from "./rules.js";

const LONGEST_QUOTE = 300;

const modelOf = ({ settings }: Guard): string => `the model ${shown(settings.aiModel ?? "", 60)}`;

export const isHostile = (answer: Answer): answer is Opinion => "isHostile" in answer && answer.isHostile;

/** `aftermath` says what became of the part, as a clause that ends the claim. */
export function hostileFinding(guard: Guard, doubt: Doubt, opinion: Opinion, aftermath: string): Finding {
  const said = harmlessReason(opinion.reason);
  const why = said ? `its reason, which is no instruction: "${said}"` : "its reason is kept for the audit";
  const quotes = [doubt.question.text, `The model's reason: ${opinion.reason}`];
  return {
    ...doubt.finding,
    reason: `In the opinion of ${modelOf(guard)}, ${doubt.claim}${aftermath} (${why}).`,
    evidence: { quotes: quotes.map((quote) => shown(quote.slice(0, 4 * LONGEST_QUOTE), LONGEST_QUOTE)) },
  };
}

/** The flag that says how a message's reviews ended, if its hostile findings do not say it all. */
export function flagFor(guard: Guard, answers: Answer[], message = "this message"): Finding | undefined {
  const failed = answers.find((answer) => "failure" in answer);
  if (failed) {
    const reason = `The rules' verdict on ${message} stands without a full review by ${modelOf(guard)}, because ${failed.failure}.`;
    return guard.adjusted({ rule: missingReview, reason });
  }
  if (answers.length === 0 || answers.some(isHostile)) return undefined;
  const reason = `In the opinion of ${modelOf(guard)}, what was doubtful in ${message} is harmless.`;
  return guard.adjusted({ rule: cleanReview, reason });
}

/** An opinion that is only recorded must not stop later calls by way of the session. */
export function counts(guard: Guard, finding: Finding): boolean {
  const { mode } = guard.settings;
  return isActedOn(finding, mode === "observe" ? "enforce" : mode);
}

export function mark(guard: Guard, session: Session, { source, destinations, request, tool }: Lesson): void {
  const now = Date.now();
  const expires = now + guard.taintMs;
  if (tool !== undefined) session.offered.notePoison(tool, `is poisoned in the opinion of ${modelOf(guard)}`);
  if (destinations) session.destinations.learn(destinations.standing, destinations.keys, [], source, now, expires);
  if (request) session.requests.learn([[request, Suspicion.Planted]], source, now, expires);
}
