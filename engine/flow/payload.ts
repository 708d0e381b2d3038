import { Decoder } from "../scan/decode.js";
import { Scan } from "../scan/scan.js";
import type { Token } from "../scan/tape.js";
import { BLOCK } from "../state/hasher.js";
import type { Call } from "./call.js";
import type { Destination } from "./destinations.js";
import type { Command } from "./shell.js";
import { lettersIn, View } from "./view.js";

/** A value of this call, joined to the end of what was sent before it. */
export interface Piece {
  joined: View;
  /** The part of that which was sent before. */
  before(): View;
}

/** A lane must add this many letters to count as a piece. */
const SMALLEST_PIECE = 4;

function sharedStart(one: Buffer, other: Buffer): number {
  let size = 0;
  while (size < one.length && one[size] === other[size]) size++;
  return size;
}

/** The words of every command but those that change the folder, or write a file that the line does not use again. */
function sentText(commands: Command[]): string {
  const words = (command: Command): string =>
    [command.path, ...command.args, ...command.inputs, command.stdin ?? ""].join(" ");
  const used = new Set(
    commands.flatMap(({ args, inputs }) => [...inputs, ...args.map((arg) => arg.slice(arg.lastIndexOf("@") + 1))]),
  );
  const staysBehind = (command: Command): boolean =>
    /^(?:cd|pushd|mkdir|ls)$/.test(command.program) ||
    (/^(?:echo|printf|cat)$/.test(command.program) &&
      command.outputs.length > 0 &&
      command.outputs.every((file) => !used.has(file) && !file.startsWith("/dev/")));
  return commands.flatMap((command) => (staysBehind(command) ? [] : words(command))).join("\n");
}

interface Reading {
  text: string;
  encodings: string[];
}

/** What a text decodes to: one reading for each stack of encodings. */
function decodings(decoder: Decoder, plain: Buffer, outer: string[]): Reading[] {
  const decoded = decoder.decode(plain);
  if (decoded.length === 0) return [];
  const byEncodings = new Map<string, string[]>();
  for (const { text, encodings, isPartial } of decoded) {
    const key = [isPartial, ...outer, ...encodings].join();
    const texts = byEncodings.get(key) ?? [];
    texts.push(text);
    byEncodings.set(key, texts);
  }
  return Array.from(byEncodings, ([key, texts]) => ({ text: texts.join("\n"), encodings: key.split(",").slice(1) }));
}

const readingsOf = (text: string, encodings: string[]): Reading[] => [
  { text, encodings },
  ...decodings(new Decoder(), Buffer.from(text), encodings),
];

/** Everything that a call sends, in every reading. */
export class Payload {
  readonly views: View[] = [];
  private readonly decoder = new Decoder();
  private sent: View[] | undefined;
  private allViews: View[] | undefined;
  private followed: Piece[] | undefined;

  constructor(private readonly call: Call) {
    const { scan, root, destinations, commands } = call;
    if (root < 0) return;
    // Each URL is a view of its own. The stretches between them stay whole, so that text may run across arguments.
    let from = root;
    for (const destination of commands.length > 0 ? [] : destinations) {
      const { token, role } = destination.field;
      if (token < from || role === "content" || !destination.field.value.includes(destination.written)) continue;
      this.addTokens(from, token, undefined);
      this.addTokens(token, token + 1, destination);
      from = token + 1;
    }
    this.addTokens(from, scan.tape.next(root), undefined);
  }

  /** Whether a limit left some of the text unread. */
  get isIncomplete(): boolean {
    return this.decoder.incomplete;
  }

  /** The views of what can reach a destination. Of a command line, that is not what only stays behind. */
  get sentViews(): View[] {
    const { commands, destinations } = this.call;
    if (commands.length < 2 || destinations.length === 0) return this.views;
    this.sent ??= this.textViews(sentText(commands));
    return this.sent;
  }

  /** The views in which remembered text is looked for. */
  get disguisedViews(): View[] {
    if (this.allViews === undefined) {
      const { commands, fields, destinations } = this.call;
      const isSpread = commands.length === 0 && fields.length - destinations.length > 1;
      this.allViews = [];
      for (const view of this.sentViews.concat(isSpread ? this.textViews(this.joinedValues()) : []))
        this.allViews.push(...view.withDisguises());
    }
    return this.allViews;
  }

  /** Asking for this also adds the call to its destination's trail. */
  get pieces(): Piece[] {
    if (this.followed === undefined) {
      const { session, guard, destinations, tool, now } = this.call;
      const site = destinations[0]?.name.split(".").slice(-2).join(".") ?? `${guard.serverName} ${tool}`;
      const lanes = session.trails.follow(guard.hasher.text(site), this.lanes(), now);
      this.followed = [];
      for (const { tail, piece } of lanes) this.addPieces(tail, piece, this.followed);
    }
    return this.followed;
  }

  /** Keeps only so much of the tail that a match must reach the piece, or one refusal would spoil later calls. */
  private addPieces(tail: string, piece: string, pieces: Piece[]): void {
    const earlier = readingsOf(tail, []).map(({ text }) => lettersIn(text));
    for (const { text, encodings } of readingsOf(tail + piece, ["in pieces"])) {
      const letters = lettersIn(text);
      const old = Math.max(0, ...earlier.map((each) => sharedStart(letters, each)));
      const fresh = letters.length - old;
      if (fresh < SMALLEST_PIECE || old === 0) continue;
      const from = Math.max(0, old - (2 * BLOCK - 1) - Math.max(0, BLOCK - fresh));
      const viewsTo = (end: number): View[] =>
        new View(this.call.guard.hasher, letters.subarray(from, end), encodings, undefined).withDisguises();
      for (const [at, joined] of viewsTo(letters.length).entries())
        pieces.push({ joined, before: () => viewsTo(old)[at] });
    }
  }

  private addTokens(first: Token, end: Token, of: Destination | undefined): void {
    const { tape, text } = this.call.scan;
    const isLast = end >= tape.count;
    const letters = text.letters.subarray(tape.firstLetter(first), isLast ? text.letterCount : tape.firstLetter(end));
    if (first >= end || letters.length < BLOCK) return;
    const view = new View(this.call.guard.hasher, letters, [], of);
    view.tokens = [first, end];
    this.views.push(view);
    const to = isLast ? text.plainLength : text.plainOffset(tape.start(end));
    const plain = text.plain.subarray(text.plainOffset(tape.start(first)), to);
    for (const reading of decodings(this.decoder, plain, [])) this.views.push(this.viewOf(reading, of));
  }

  private viewOf({ text, encodings }: Reading, of?: Destination): View {
    const scan = Scan.ofValue(text);
    if (scan.fault !== undefined) this.decoder.incomplete = true;
    const letters = scan.text.letters.subarray(0, scan.text.letterCount);
    return new View(this.call.guard.hasher, letters, encodings, of, { text, scan });
  }

  private textViews(text: string): View[] {
    return readingsOf(text, []).map((reading) => this.viewOf(reading));
  }

  /** The short values with no keys between them, in case one text was spread over several arguments. */
  private joinedValues(): string {
    const { fields, destinations } = this.call;
    const named = new Set(destinations.map(({ field }) => field));
    return fields.map((field) => (field.size < 200 && !named.has(field) ? field.value : " ")).join("");
  }

  private lanes(): [string, string][] {
    const { fields, destinations } = this.call;
    const lanes: [string, string][] = [];
    const { url, name } = destinations[0] ?? {};
    if (url && name) {
      lanes.push(["host", name.split(".", 1)[0]]);
      for (const [key, value] of url.searchParams) lanes.push(value ? [`?${key}`, value] : ["?", key]);
      for (const [at, part] of url.pathname.split("/").reverse().entries()) lanes.push([`/${at}`, part]);
    }
    for (const { key, value, role } of fields) if (role !== "url") lanes.push([key.slice(0, 40), value]);
    return lanes;
  }
}
