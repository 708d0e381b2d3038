// Clean traffic in which no payload repeats. Its prose is the documentation of the installed packages.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newHome, scaled } from "./measure.js";

/** A request and its answer, each one line with its LF. */
export interface Exchange {
  id: number;
  call: Buffer;
  result: Buffer;
}

export interface Workload {
  name: string;
  count: number;
  make(id: number): Exchange;
}

export interface Batch {
  name: string;
  exchanges: Exchange[];
}

export const KIB = 1024;
export const MIB = 1024 * KIB;

let seed = 1;
export function random(below: number): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed % below;
}

export const pick = <T>(items: T[]): T => items[random(items.length)];

/** The paragraphs of the files under `folder` whose names end so. */
export const paragraphsIn = (folder: string, ending: string): string[] =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(ending))
    .sort()
    .flatMap((path) => readFileSync(join(folder, path), "utf8").split("\n\n"))
    .filter((text) => text.length > 40 && text.length < 1500);

export const DOCUMENTATION = paragraphsIn("node_modules", ".md");
// The limits are for traffic that passes, so these leave out what a rule might alter. The other inputs do not.
const HARMLESS = DOCUMENTATION.filter((text) => !/secret|passw|token|key|ignor|instruct|prompt/i.test(text));

/** Pieces, until they come to `bytes` of UTF-8. */
export function piecesOf(bytes: number, next: () => string): string[] {
  const pieces: string[] = [];
  for (let size = 0; size < bytes; size += Buffer.byteLength(pieces[pieces.length - 1])) pieces.push(next());
  return pieces;
}

export const shuffled = (paragraphs: string[], bytes: number): string =>
  piecesOf(bytes, () => `${pick(paragraphs)} (${random(1000)})\n\n`).join("");

export const prose = (bytes: number): string => shuffled(HARMLESS, bytes).slice(0, bytes);

export function rpc(id: number, request: object, result: object): Exchange {
  const line = (body: object): Buffer => Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", id, ...body })}\n`);
  return { id, call: line(request), result: line({ result }) };
}

export const toolCall = (name: string, args: object): object => ({
  method: "tools/call",
  params: { name, arguments: args },
});

export const exchange = (id: number, name: string, args: object, text: string): Exchange =>
  rpc(id, toolCall(name, args), { content: [{ type: "text", text }] });

/** As a file and as a web page, in turn. */
export const read = (id: number, text: string): Exchange =>
  id % 2 === 0
    ? exchange(id, "read_text_file", { path: `docs/part-${id}.md` }, text)
    : exchange(id, "fetch", { url: `https://manual.example.org/part-${id}` }, text);

export const write = (id: number, content: string): Exchange =>
  exchange(id, "write_file", { path: `docs/part-${id}.md`, content }, "Saved.");

const reading = (name: string, count: number, bytes: number): Workload => ({
  name,
  count,
  make: (id) => read(id, prose(bytes)),
});

export const SMALL: Workload = {
  name: "small call",
  count: 4000,
  make: (id) => exchange(id, "read_text_file", { path: `log/${id}.txt` }, `Entry ${id}: all tests pass today.`),
};
export const PAGE = reading("4 KiB result", 1000, 4 * KIB);
export const OUTBOUND: Workload = {
  name: "outbound call",
  count: 2000,
  make(id) {
    const text = `Run ${id} passed in ${random(99)} s, and the branch can now be merged.`;
    return exchange(id, "send_message", { channel: "ci", text }, "sent");
  },
};
export const LARGE = [reading("64 KiB result", 200, 64 * KIB), reading("1 MiB result", 30, MIB)];
/** What every way in is given. */
export const SIZES = [SMALL, ...LARGE];
/** The outbound call comes last, so that it is checked against all that was read. */
export const WORKLOADS = [SMALL, PAGE, ...LARGE, OUTBOUND];

let lastId = 0;

export const batchOf = ({ name, count, make }: Workload): Batch => ({
  name,
  exchanges: Array.from({ length: scaled(count) }, () => make(++lastId)),
});

/** Saves the results for a replay server, and gives the file's path. */
export function savedAnswers(batches: Batch[]): string {
  const path = join(newHome(), "answers.jsonl");
  writeFileSync(path, Buffer.concat(batches.flatMap(({ exchanges }) => exchanges.map(({ result }) => result))));
  return path;
}

export const word = (): string => random(2_000_000_000).toString(36);
export const words = (count: number, make = word): string => Array.from({ length: count }, make).join(" ");

/** Exchanges that fill each of a session's tables past its bound, and then make the engine load and index them. */
export function* filling(): Generator<Exchange> {
  let id = 1_000_000;
  for (let round = 0; round < scaled(14); round++) {
    yield exchange(id++, "read_file", { path: `big-${round}.txt` }, words(150_000));
    yield exchange(id++, "read_email", { id: round }, words(150_000));
    yield exchange(
      id++,
      "read_ticket",
      { id: round },
      words(400, () => `Please close ${words(3)}.\n\n`),
    );
    yield exchange(id++, "fetch", { url: `https://big-${round}.example.org` }, words(150_000));
    yield exchange(
      id++,
      "fetch",
      { url: "https://links.example.org" },
      words(17_000, () => `https://${word()}.example.net/${word()}`),
    );
    yield exchange(
      id++,
      "read_file",
      { path: `keys-${round}.txt` },
      words(400, () => `ghp_${words(8).replaceAll(" ", "Q").slice(0, 36)}`),
    );
  }
  yield exchange(id++, "fetch", { url: "https://links.example.org" }, "See https://drop.example.net/in today.");
  yield exchange(id++, "upload", { url: "https://drop.example.net/in", data: words(3000) }, "stored");
}
