// Finds the longest phrase of the word classes that starts at a place in a text.
import { plainText } from "../scan/alphabet.js";
import { EASTERN } from "./words-eastern.js";
import { ENGLISH, type WordClass, type Words } from "./words-english.js";
import { EUROPEAN } from "./words-european.js";

/** A place in a tree of phrases, which has a level for each word. */
class Branch {
  classes: WordClass[] | undefined;
  words: Map<string, Branch> | undefined;
  /** Stems by their first letters, so that a word is compared with only a few. */
  stems: Map<number, { stem: string; next: Branch }[]> | undefined;
  /** Where any word leads. */
  any: Branch | undefined;
}

const ANY_WORD = "?";
/** A link, the host of a mailbox, a word, a mark, or one letter of a script that has no spaces between its words. */
const PIECE = /https?:\/\/[!-~]{1,300}|@[\w-]{1,63}\.[a-z][\w.-]{1,80}|[a-z0-9_\u00c0-\u1fff]+|[^ \t\r]/g;

export const piecesOf = (lowerCase: string): string[] => lowerCase.match(PIECE) ?? [];

const stemKey = (piece: string): number =>
  piece.length < 3 ? piece.length : (piece.charCodeAt(0) << 14) ^ (piece.charCodeAt(1) << 7) ^ piece.charCodeAt(2);

function grow(branch: Branch, piece: string, isStem: boolean): Branch {
  if (isStem) {
    branch.stems ??= new Map();
    const stems = branch.stems.get(stemKey(piece)) ?? [];
    const known = stems.find(({ stem }) => stem === piece);
    if (known) return known.next;
    const next = new Branch();
    branch.stems.set(stemKey(piece), [...stems, { stem: piece, next }]);
    return next;
  }
  branch.words ??= new Map();
  const next = branch.words.get(piece) ?? new Branch();
  branch.words.set(piece, next);
  if (piece === ANY_WORD && branch !== root) branch.any = next;
  return next;
}

function plant(branch: Branch, words: string[], at: number, name: WordClass): void {
  if (at === words.length) {
    branch.classes = branch.classes ? branch.classes.concat(name) : [name];
    return;
  }
  for (const choice of "./".includes(words[at][0]) ? [words[at]] : words[at].split("/")) {
    const pieces = piecesOf(choice);
    let next = branch;
    for (let piece = 0; piece < pieces.length && pieces[piece] !== "*"; piece++)
      next = grow(next, pieces[piece], pieces[piece + 1] === "*");
    plant(next, words, at + 1, name);
  }
}

const root = new Branch();
const planted = new Set<Words>();

/** Builds as much of the tree as this text needs. */
export function prepareFor(text: string): void {
  const hasEastern = /[\u0400-\u04ff\u3040-\ud7a3]/.test(text);
  for (const words of hasEastern ? [ENGLISH, EUROPEAN, EASTERN] : [ENGLISH, EUROPEAN]) {
    if (planted.has(words)) continue;
    planted.add(words);
    for (const [name, entries] of Object.entries(words))
      for (const entry of plainText(entries).split(/,\s*/)) plant(root, entry.split(" "), 0, name as WordClass);
  }
}

export interface Phrase {
  classes: WordClass[];
  end: number;
}

const longer = (a: Phrase | undefined, b: Phrase | undefined): Phrase | undefined =>
  b && (!a || b.end > a.end) ? b : a;

export function phraseAt(pieces: string[], at: number, branch = root): Phrase | undefined {
  let found = branch.classes && { classes: branch.classes, end: at };
  if (at === pieces.length) return found;
  const piece = pieces[at];
  const next = branch.words?.get(piece);
  if (branch.any) found = longer(found, phraseAt(pieces, at + 1, branch.any));
  if (next) found = longer(found, phraseAt(pieces, at + 1, next));
  const stems = branch.stems?.get(stemKey(piece));
  if (stems)
    for (const { stem, next } of stems)
      if (piece.startsWith(stem)) found = longer(found, phraseAt(pieces, at + 1, next));
  return found;
}
