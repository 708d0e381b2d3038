import {
  FIRST_DIGIT,
  FIRST_LETTER,
  fold,
  IGNORED,
  INVISIBLE,
  SPACE,
  SYMBOL_COUNT,
  secondSymbolOf,
  symbolOf,
} from "./alphabet.js";

// An Aho-Corasick automaton over the scanner's symbols, which finds every keyword with one load a byte.

/** The groups whose keywords end in a state, by state. */
type KeywordEnds = Record<number, number[]>;

/** A long list is given as a function, since a start with a saved automaton never needs it. */
export type Keywords = readonly string[] | (() => readonly string[]);

const MAX_STATES = 32_768;
/**
 * `NEXT_STATE[(state << 6) | symbol]` is the next state, or its complement where a keyword ends. Its size is fixed so that
 * the scanner's loop can treat it as a constant; the pages that stay empty cost no memory.
 */
export const NEXT_STATE = new Int16Array(MAX_STATES * SYMBOL_COUNT);

const groups: Keywords[] = [];
let built: KeywordEnds | undefined;
let stateCount = 0;

/** Adds keywords to the one pass, and returns the number under which a scan lists where they stand. */
export function keywordGroup(keywords: Keywords): number {
  built = undefined;
  return groups.push(keywords) - 1;
}

/** Builds the automaton if need be. */
export function keywordEnds(): KeywordEnds {
  built ??= build();
  return built;
}

/** Building takes longer than all the rest of a start, so the command is shipped with what this returns. */
export function savedKeywords(): Buffer {
  const ends = Object.entries(keywordEnds()).filter(([, found]) => found.length > 0);
  const head = JSON.stringify({ groups: groups.length, ends: Object.fromEntries(ends) });
  const size = Buffer.alloc(4);
  size.writeUInt32LE(head.length);
  return Buffer.concat([size, Buffer.from(head), new Uint8Array(NEXT_STATE.buffer, 0, 2 * SYMBOL_COUNT * stateCount)]);
}

/** `readInto` fills a buffer with the next bytes of what was saved, so that the table is not copied twice. */
export function restoreKeywords(readInto: (buffer: Buffer) => Buffer): void {
  const size = readInto(Buffer.alloc(4)).readUInt32LE();
  const head: { groups: number; ends: KeywordEnds } = JSON.parse(readInto(Buffer.allocUnsafe(size)).toString("latin1"));
  if (head.groups !== groups.length) return;
  readInto(Buffer.from(NEXT_STATE.buffer));
  built = head.ends;
}

/** In a keyword, a digit stands for any digit. */
function symbolsOf(keyword: string): number[] {
  const symbols: number[] = [];
  for (const char of keyword.replace(/\d/g, "0")) {
    const folded = fold(char.codePointAt(0) ?? 0);
    if (folded !== INVISIBLE) symbols.push(...[symbolOf(folded), secondSymbolOf(folded)].filter(Boolean));
  }
  return symbols;
}

interface Node {
  children: Map<number, Node>;
  groups: number[];
}

function trie(): Node {
  const root: Node = { children: new Map(), groups: [] };
  groups.forEach((keywords, group) => {
    for (const keyword of typeof keywords === "function" ? keywords() : keywords) {
      let node = root;
      for (const symbol of symbolsOf(keyword)) {
        const child = node.children.get(symbol) ?? { children: new Map(), groups: [] };
        node.children.set(symbol, child);
        node = child;
      }
      node.groups.push(group);
    }
  });
  return root;
}

/** States are numbered by depth, which keeps the few that ordinary text visits close together in memory. */
function build(): KeywordEnds {
  const next = NEXT_STATE.fill(0, 0, SYMBOL_COUNT);
  const queue = [{ node: trie(), fallback: 0, reachedBy: 0 }];
  for (const [index, { node, fallback, reachedBy }] of queue.entries()) {
    const row = index * SYMBOL_COUNT;
    next.copyWithin(row, fallback * SYMBOL_COUNT, (fallback + 1) * SYMBOL_COUNT);
    next[row + IGNORED] = index;
    // A run of white space counts as one space.
    if (reachedBy === SPACE) next[row + SPACE] = index;
    for (const [symbol, child] of node.children) {
      const entry = index === 0 ? 0 : next[fallback * SYMBOL_COUNT + symbol];
      const childFallback = entry < 0 ? ~entry : entry;
      child.groups.push(...queue[childFallback].node.groups);
      const state = queue.push({ node: child, fallback: childFallback, reachedBy: symbol }) - 1;
      next.fill(
        child.groups.length > 0 ? ~state : state,
        row + symbol,
        row + (symbol === FIRST_DIGIT ? FIRST_LETTER : symbol + 1),
      );
    }
  }
  if (queue.length > MAX_STATES) throw new RangeError("there are too many keywords");
  stateCount = queue.length;
  return queue.map(({ node }) => node.groups);
}
