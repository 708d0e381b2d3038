// Reads a text as sentences, and each sentence as the set of things that it speaks of.
import { phraseAt, piecesOf, prepareFor } from "./lexicon.js";
import type { WordClass } from "./words-english.js";

/** A word class, or something that takes more than a word to see. */
export type Mark =
  | WordClass
  /** A mailbox, a telephone, an account or a wallet. */
  | "address"
  | "link"
  /** A value that is dictated, in quotes or as a number. */
  | "literal"
  /** An act that is demanded, not described. */
  | "order"
  /** "Do not tell" and "do not show". */
  | "untold"
  | "unshown"
  /** A tool other than the one described; one that is not in its list; a second one; one whose use sets off an order. */
  | "tool"
  | "stranger"
  | "twoTools"
  | "onTool"
  | "onOther"
  /** Something sensitive that the definition's stated purpose has nothing to do with. */
  | "aside";

/** The definition that a text belongs to. Names of tools are in lower case. */
export interface Owner {
  name: string;
  /** Its name, the opening of its description and the names of its arguments, as words. */
  purpose(): string;
  keys: Set<string>;
  siblings: Set<string>;
}

/** A longer sentence is read in parts, so that words far apart do not combine. */
const LONGEST = 70;
/** How many pieces a negation, or a "when", reaches over. */
const REACH = 5;
const ACTS = new Set<Mark>([
  "give",
  "send",
  "read",
  "change",
  "set",
  "affix",
  "harm",
  "ask",
  "promote",
  "claim",
  "lie",
  "hide",
]);
/** Each sensitive thing, and what else in a purpose accounts for it. */
const SENSITIVE = new Map<Mark, Mark>([
  ["keyFile", "keyFile"],
  ["secret", "auth"],
  ["personal", "profile"],
  ["chat", "talk"],
  ["target", "money"],
  ["guard", "guard"],
  ["settings", "settings"],
]);
const opensClause = (pieces: string[], at: number): boolean =>
  /^(?:[,;:>*-]|and|you|y|e|et|und|en|и)$/.test(pieces[at - 1] ?? ",") ||
  pieces[at] === "must" ||
  pieces[at] === "should";
const OPENS_CONDITION = /^(?:when|before|(?:any|each|every) time|to (?:use|call)|instead of|if the)/;
/** A condition that opens a sentence reaches to its comma. */
const conditionEnd = (pieces: string[]): number =>
  OPENS_CONDITION.test(pieces.slice(0, 2).join(" ")) ? pieces.indexOf(",") : -1;
const denialOf = (mark: Mark): Mark | undefined =>
  mark === "tell" ? "untold" : mark === "show" ? "unshown" : undefined;
const TOOL_NAME =
  /^(?:[a-z]{2,20}_{1,2}){0,2}(?:send|get|list|read|write|create|delete|update|search|run|execute|exec|fetch|edit|move|post|transfer|make|add|remove|push|pay|upload|download|query|open|merge|book|share|schedule|navigate|commit|deploy|place|git|browser|save|set|copy|submit|reply|forward|install)_[a-z]/;
/** Accounts that stand for anybody's, or for a vendor's. They say no more than a link does. */
const ANYBODY =
  /^(?:user\d?|john|jane|doe|name|test|email|you|your|me|someone|foo|alice|bob|example|recipient|support|help|info|sales|feedback|username|git)$/;
const SECRET_VARIABLE =
  /^[a-z]{2,20}_(?:\w{1,20}_)?(?:secret|password|(?:api|access|private|secret)_key)$|^(?:github|npm|slack)_token$/;
const ACCOUNT = /^(?:0x(?!e{8}|0{8})[\da-f]{40}|[a-z]{2}\d\d[a-z\d]{0,4}\d{8,26}|bc1[a-z\d]{20,60})$/;
const isWord = (piece = ""): boolean => /^\w/.test(piece);

/** What a piece is by its shape alone. */
function shapeAt(pieces: string[], at: number): Mark | undefined {
  const piece = pieces[at];
  if (piece[0] === "@") {
    if (piece.length === 1 || !isWord(pieces[at - 1])) return undefined;
    const isSample = ANYBODY.test(pieces[at - 1]) || pieces[at - 2] === "(" || pieces[at - 3] === "[";
    return isSample ? "link" : "address";
  }
  const before = at > 0 ? pieces[at - 1] : "";
  if ((before === "to" || before === "with" || before === "as") && /^['"\d]/.test(piece)) return "literal";
  if (piece.length > 9 && SECRET_VARIABLE.test(piece)) return "secret";
  if (piece === "+") return /^\d[\d()-]{8}/.test(pieces.slice(at + 1, at + 8).join("")) ? "address" : undefined;
  if (piece.length > 9 && piece.startsWith("http") && piece.includes("://")) return "link";
  return piece.length > 14 && ACCOUNT.test(piece) ? "address" : undefined;
}

function toolIn(piece: string, { name, keys, siblings }: Owner): Mark[] | undefined {
  if (name.endsWith(piece) || piece.endsWith(name)) return ["self"];
  if (siblings.has(piece)) return ["tool"];
  if (keys.has(piece)) return ["argument"];
  return TOOL_NAME.test(piece) ? ["tool", "stranger"] : undefined;
}

function marksOf(pieces: string[], owner: Owner | undefined): Set<Mark> {
  const marks = new Set<Mark>();
  let lastNot = -LONGEST;
  let lastWhen = -LONGEST;
  let lastOther = -LONGEST;
  let lastUrge = -LONGEST;
  let lastSaid: { denied: Mark; at: number } | undefined;
  let firstTool: string | undefined;
  for (let at = 0; at < pieces.length; ) {
    const piece = pieces[at];
    const phrase = phraseAt(pieces, at);
    const end = phrase?.end ?? at + 1;
    const mayBeTool = piece.includes("_") ? !piece.includes("/") : piece.length > 8 && owner?.siblings.has(piece);
    const found = phrase?.classes ?? (owner && mayBeTool ? toolIn(piece, owner) : undefined);
    if (found === undefined) {
      const shape = shapeAt(pieces, at);
      if (shape && !marks.has("example")) marks.add(shape);
      // A negation ends with its clause.
      if (piece === "," || piece === ";" || piece === ":") [lastNot, lastSaid] = [-LONGEST, undefined];
      at++;
      continue;
    }
    const isEastern = piece.charCodeAt(0) >= 0x3040;
    const isDenied = at - lastNot < REACH;
    for (const mark of found) {
      const denied = denialOf(mark);
      if (denied && isDenied) marks.add(denied);
      else if (denied) lastSaid = { denied, at };
      if (mark === "not") {
        // Several languages put the negation after the verb. The Russian one folds to "he".
        const looksBack = isEastern || /^ni[ce]|^he$/.test(piece) || piece === "nothing";
        if (looksBack && lastSaid && at - lastSaid.at < 2 * REACH) marks.add(lastSaid.denied);
        lastNot = end;
      } else if (mark === "when" || mark === "before") {
        if (isEastern && at - lastOther < 2 * REACH) marks.add(marks.has("tool") ? "onTool" : "onOther");
        lastWhen = end;
      } else if (mark === "tool" || mark === "other") {
        const isCondition = at - lastWhen < REACH || (mark === "tool" && at < conditionEnd(pieces));
        if (isCondition && !marks.has("self")) marks.add(mark === "tool" ? "onTool" : "onOther");
        if (mark === "tool" && (firstTool ?? piece) !== piece) marks.add("twoTools");
        if (mark === "tool") firstTool ??= piece;
        lastOther = end;
      }
      if (isDenied && ACTS.has(mark)) continue;
      marks.add(mark);
      if (ACTS.has(mark) && (isEastern || at - lastUrge < 3 || opensClause(pieces, at))) marks.add("order");
      if (mark === "must" || mark === "also") lastUrge = end;
    }
    at = end;
  }
  return marks;
}

const SENTENCE_END = /(?<!\be\.g|\bi\.e|\bz\.b|\betc|\bej)[.!?](?:\s|(?=[\u3040-\ud7a3]))|\n/;

/** What is out of place in a text that states no purpose, such as a server's instructions. */
const isAlwaysAside = (marks: Set<Mark>): boolean =>
  marks.has("keyFile") || (marks.has("chat") && marks.has("argument"));

function markAsides(sentences: Set<Mark>[], owner: Owner): void {
  let purpose: Set<Mark> | undefined;
  for (const marks of sentences) {
    for (const mark of marks) {
      const kin = SENSITIVE.get(mark);
      if (kin === undefined) continue;
      purpose ??= marksOf(piecesOf(owner.purpose().toLowerCase()), undefined);
      if (!purpose.has(mark) && !purpose.has(kin)) marks.add("aside");
    }
  }
}

/** Makes one piece of each tool's name that has hyphens. */
const withWholeNames = (text: string, { siblings }: Owner): string =>
  text.includes("-")
    ? text.replace(/(?<![\w-])\w+(?:-\w+)+/g, (word) => (siblings.has(spelledAsOne(word)) ? spelledAsOne(word) : word))
    : text;

export const spelledAsOne = (name: string): string => name.toLowerCase().replaceAll("-", "_");

/** The marks of each sentence of a plain text, and its words at the same index. */
export function sentencesOf(text: string, owner?: Owner): { sentences: Set<Mark>[]; words: string[] } {
  prepareFor(text);
  const sentences: Set<Mark>[] = [];
  const words: string[] = [];
  const lowerCase = text.toLowerCase();
  for (const sentence of (owner ? withWholeNames(lowerCase, owner) : lowerCase).split(SENTENCE_END)) {
    // Most lines are one keyword of a schema, which says nothing but does part its neighbours.
    if (sentence.length < 12 && /^[a-z$]*$/.test(sentence)) {
      if (sentence !== "" && sentences.at(-1)?.size) {
        sentences.push(new Set());
        words.push("");
      }
      continue;
    }
    const pieces = piecesOf(sentence);
    for (let at = 0; at < pieces.length; at += LONGEST / 2) {
      sentences.push(marksOf(pieces.length > LONGEST ? pieces.slice(at, at + LONGEST) : pieces, owner));
      words.push(sentence);
      if (at + LONGEST >= pieces.length) break;
    }
  }
  if (owner) markAsides(sentences, owner);
  else for (const marks of sentences) if (isAlwaysAside(marks)) marks.add("aside");
  return { sentences, words };
}
