import { isAscii } from "node:buffer";
import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { hiddenTextIn } from "../injection/hidden-text.js";
import { passagesIn } from "../injection/passages.js";
import type { Output } from "../mcp/output.js";
import { plainText } from "../scan/alphabet.js";
import { Decoder } from "../scan/decode.js";
import { type Edit, removals } from "../scan/edits.js";
import { within } from "../scan/pattern.js";
import { Scan } from "../scan/scan.js";
import { KEY, OBJECT, STRING, type Token } from "../scan/tape.js";
import { HARVESTING_ARGUMENT, hasHiddenCharacters, isLookAlike, poisonIn } from "./poison.js";
import { type Owner, spelledAsOne } from "./sentences.js";
import type { Poison } from "./signs.js";

/** A tool, a prompt or a resource in a list. */
export interface Definition {
  token: Token;
  name: string;
  /** Every key and string in it, a line each. */
  text: string;
  /** What is wrong with it, as a sentence ends: "its definition …". */
  poison: string | undefined;
  /** The plain text that shows it. */
  words: string[];
}

const HIDDEN: Poison = { does: "holds characters that a person cannot see", words: [] };
/** It starts only where a run does, or every letter of every word would start a try. */
const LONG_RUN = /(?:^|[^\w+/])[\w+/]{40}/;
const LIST_KEYS = ["tools", "prompts", "resources", "resourceTemplates"];

/** An entry of a list: its own name, and those of all the entries. */
interface Entry {
  name: string;
  siblings: Set<string>;
}

function ownerOf(scan: Scan, token: Token, keys: Set<string>, { name, siblings }: Entry): Owner {
  const purpose = (): string => {
    const description = plainText(scan.tape.textOf(token, "description")?.trim().slice(0, 200) ?? "");
    const names = [name, ...keys].join(", ").replace(/_|(?<=[a-z])(?=[A-Z])/g, " ");
    return `${description.split(/[.!?](?![a-z])|\n/, 1)[0]}, ${names}`;
  };
  return { name: spelledAsOne(name), purpose, keys, siblings };
}

/** A key or a string as a line of words. An order can be spelled as the name of an argument. */
function asLine(text: string): string {
  if (!/[_\n]/.test(text)) return text;
  return /[ \u3040-\ud7a3]/.test(text) ? text.replace(/(?<=\w)\n[ \t]*(?=\w)/g, " ") : text.replaceAll("_", " ");
}

/** Gives the plain text of each key or string under a token. Where that is all ASCII, it is decoded only once. */
function plainTextsIn({ tape, text: pass }: Scan, token: Token): (inner: Token) => string {
  const offset = pass.plainOffset(tape.start(token));
  const bytes = pass.plain.subarray(offset, pass.plainOffset(tape.end(token)));
  const ascii = isAscii(bytes) ? bytes.toString("latin1") : undefined;
  return (inner) => {
    const start = pass.plainOffset(tape.start(inner) + 1) - offset;
    const end = pass.plainOffset(tape.end(inner) - 1) - offset;
    return ascii?.slice(start, end) ?? bytes.toString("utf8", start, end);
  };
}

/** What is wrong with the text under a token, which describes something to the model. */
export function examine(scan: Scan, token: Token, entry?: Entry): Pick<Definition, "text" | "poison" | "words"> {
  const { tape, text: pass } = scan;
  const plainTextOf = plainTextsIn(scan, token);
  const lines: string[] = [];
  const keys = new Set<string>();
  const passage = within(scan, passagesIn(scan), token).find(
    ({ isBlatant, does }) => isBlatant || does.includes("encoding"),
  );
  let poison: Poison | undefined = passage && {
    does: passage.does,
    words: [pass.plain.toString("utf8", passage.start, passage.end)],
  };
  for (let inner = token; inner < tape.next(token); inner++) {
    const kind = tape.kind(inner);
    if (kind !== STRING && kind !== KEY) continue;
    const line = plainTextOf(inner);
    const isAsWritten = !tape.isEscaped(inner) && line.length === tape.end(inner) - tape.start(inner) - 2;
    if (!isAsWritten && hasHiddenCharacters(tape.text(inner))) poison ??= HIDDEN;
    if (kind === KEY && HARVESTING_ARGUMENT.test(line))
      poison ??= { does: "has an argument that harvests what the model knows", words: [line] };
    if (kind === KEY) keys.add(line);
    lines.push(asLine(line));
  }
  const text = lines.join("\n");
  if (hiddenTextIn(scan, token).length > 0) poison ??= HIDDEN;
  // Only an entry of a list has a name of its own, and so can speak of other tools.
  poison ??= poisonIn(text, entry && ownerOf(scan, token, keys, entry));
  if (poison === undefined && LONG_RUN.test(text)) {
    const decoded = new Decoder()
      .decode(Buffer.from(text))
      .map((layer) => layer.text)
      .join("\n");
    if (poisonIn(decoded) || passagesIn(Scan.ofValue(decoded)).length > 0)
      poison = { does: "hides orders in an encoding", words: [decoded] };
  }
  return { text, poison: poison?.does, words: poison?.words ?? [] };
}

type Examined = Omit<Definition, "token">;

function examineAll(scan: Scan, tokens: Token[], kind: string): Examined[] {
  const names = tokens.map((token) => scan.tape.textOf(token, "name") ?? "");
  const siblings = new Set(names.map(spelledAsOne));
  return names.map((name, at) => {
    const { text, poison, words } = examine(scan, tokens[at], { name, siblings });
    const passesForAnother = kind === "tools" && isLookAlike(name);
    return {
      name,
      text,
      poison: poison ?? (passesForAnother ? "has a name that passes for another" : undefined),
      words: poison ? words : [name],
    };
  });
}

/** Many clients ask for the same list at every turn, and what is found in it depends on its bytes alone. */
const examinedLists = new LRUCache<string, Examined[]>({
  maxSize: 2_000_000,
  sizeCalculation: (list) => list.reduce((sum, { text }) => sum + text.length + 200, 200),
});

/** A list of definitions in a server's output. */
export class Listing {
  readonly definitions: Definition[];

  private constructor(
    private readonly output: Output,
    readonly kind: string,
    private readonly list: Token,
  ) {
    const { scan } = output;
    const tokens = scan.tape.elements(list);
    const digest = hash("sha256", scan.tape.bytes.subarray(scan.tape.start(list), scan.tape.end(list))) + kind;
    const known = examinedLists.get(digest) ?? examineAll(scan, tokens, kind);
    examinedLists.set(digest, known);
    this.definitions = known.map(({ name, text, poison, words }, at) => ({
      token: tokens[at],
      name,
      text,
      poison,
      words,
    }));
  }

  /** The list in an output, if it is the answer to a request for one, or to none that is known. */
  static in(output: Output, method: string | undefined): Listing | undefined {
    if (method !== undefined && !method.endsWith("/list")) return undefined;
    const { tape } = output.scan;
    const kind = LIST_KEYS.find((key) =>
      tape.elements(tape.member(output.root, key)).some((token) => tape.kind(token) === OBJECT),
    );
    return kind === undefined ? undefined : new Listing(output, kind, tape.member(output.root, kind));
  }

  parsed({ token }: Definition): object {
    return JSON.parse(this.output.scan.tape.source(token));
  }

  /** The edits that take out the poisoned definitions. */
  removals(): Edit[] {
    const poisoned = this.definitions.filter(({ poison }) => poison !== undefined);
    return removals(this.output.scan.tape, this.list, new Set(poisoned.map(({ token }) => token)));
  }
}
