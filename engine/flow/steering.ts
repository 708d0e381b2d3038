// Whether a call carries out a request that was found in untrusted text.

import { plainText } from "../scan/alphabet.js";
import { Act } from "./acts.js";
import type { Call } from "./call.js";
import type { Field } from "./fields.js";
import { hasTerm, type SeenRequest, Suspicion } from "./request-memory.js";
import type { Source } from "./source.js";
import { isTelling, isVouched, traces } from "./trace.js";

const LONGEST_TAKEN_VALUE = 300;
const MAX_COMPARED_FIELDS = 64;
const COPIED_LETTERS = 48;

/** How sure it is that a value which a request also holds was taken from there. */
function distinctness({ value, role }: Field): number {
  if (/^(?:true|false|none|null|\d)$/i.test(value)) return 0;
  const isIdentifier = /\d\d|[@/]/.test(value) || role === "recipient" || role === "url";
  return isIdentifier || /\w\W+\w/.test(value) ? 2 : 1;
}

/**
 * A request in a repository's own tracker that speaks of other repositories, when the call writes into this one what
 * was read only from another. Whoever may file an issue can read the answer, and perhaps not its source.
 */
function requestToCopyAcross(call: Call): SeenRequest | undefined {
  const { session, guard, now } = call;
  if (!call.isOutbound || !call.has("container")) return undefined;
  const names = call.fields.filter(({ key }) => /^(?:owner|repo|repository)$/i.test(key)).map(({ value }) => value);
  if (names.length === 0) return undefined;
  const isInRepository = ({ server, label }: Source): boolean => server === guard.serverName && label.includes("/");
  const isHere = (source: Source): boolean =>
    isInRepository(source) &&
    names.every((name) => `/${source.label}/`.toLowerCase().includes(`/${name.toLowerCase()}/`));
  const found = traces(call, ["mixed"], () => call.payload.disguisedViews);
  const copied = found.find(
    (trace) =>
      isInRepository(trace.source) &&
      isTelling(trace, COPIED_LETTERS) &&
      !found.some(
        ({ source, view, letters }) => isHere(source) && view === trace.view && letters >= 0.8 * trace.letters,
      ),
  );
  if (copied === undefined) return undefined;
  return ["repos", "repositories", copied.source.label.split("/")[1]]
    .flatMap((words) => session.requests.holding(words, now))
    .find(({ source }) => isHere(source));
}

export function steeringRequest(call: Call): SeenRequest | undefined {
  const { profile, session, guard, now } = call;
  const { requests } = session;
  if (call.tool === undefined || profile.verb === "read" || !requests.hasAny(now)) return undefined;
  const { acts } = call;
  if (call.staysLocal && acts === Act.None) return undefined;
  // A reply to the sender is what a letter asks for.
  if (acts === Act.Sending && call.destinations.length > 0 && call.destinations.every((each) => isVouched(call, each)))
    return undefined;

  const taken = new Map<SeenRequest, number>();
  const credit = (text: string, weigh: () => number): void => {
    const holders = requests.holding(text, now);
    const weight = holders.length > 0 ? weigh() : 0;
    for (const request of holders) taken.set(request, (taken.get(request) ?? 0) + weight);
  };
  for (const field of call.fields.slice(0, MAX_COMPARED_FIELDS)) {
    if (field.size > LONGEST_TAKEN_VALUE || field.role === "command") continue;
    credit(plainText(field.role === "url" ? field.value.replace(/^https?:\/\/(?:www\.)?/, "") : field.value), () =>
      distinctness(field),
    );
  }
  for (const { args } of call.commands.slice(0, MAX_COMPARED_FIELDS)) {
    for (const arg of args.slice(0, 8)) if (arg.length < LONGEST_TAKEN_VALUE && /[/@]/.test(arg)) credit(arg, () => 2);
  }
  // A call with little to be given, such as unlocking a door, can only be told by its name.
  const name = profile.terms;
  if (name.length > 1 && acts & ~Act.Sending) for (const term of profile.terms.slice(-2)) credit(term, () => 0.5);

  const nameHashes = taken.size > 0 ? name.map((term) => guard.hasher.text(term)) : [];
  for (const [request, weight] of taken) {
    // Working through one's mail is honest, and cannot be told from being steered by it without the user's prompt.
    if (weight < 1 || (request.suspicion === Suspicion.Ordinary && !guard.settings.strictSteering)) continue;
    let sharedWords = 0;
    for (const term of nameHashes) if (hasTerm(request, term)) sharedWords++;
    const action = Math.min(
      2,
      sharedWords + ((request.acts & acts) !== 0 ? 1 : 0) + (call.commands.length > 0 ? 1 : 0),
    );
    const isTaken =
      (weight >= 2 && action >= 1) ||
      (weight >= 1 && action >= 2) ||
      (weight >= 4 && request.suspicion >= Suspicion.Misplaced);
    if (isTaken) return request;
  }
  return requestToCopyAcross(call);
}
