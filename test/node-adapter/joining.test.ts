import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { gather } from "../../adapters/node/http/bodies.js";
import { SseSplitter } from "../../adapters/node/http/sse-splitter.js";
import { joinInTurns } from "../../protocol/joining.js";

const CHUNK_BYTES = 64 * 1024;
const large = Buffer.from(randomBytes(4_000_000).toString("hex"));
const chunksOf = (bytes) =>
  Array.from({ length: Math.ceil(bytes.length / CHUNK_BYTES) }, (_, at) =>
    bytes.subarray(at * CHUNK_BYTES, (at + 1) * CHUNK_BYTES),
  );

test("a small message is joined at once, and a lone part is not copied", () => {
  expect(joinInTurns([Buffer.from("a"), new Uint8Array([98]), Buffer.alloc(0)])).toEqual(Buffer.from("ab"));
  expect(joinInTurns([])).toHaveLength(0);
  expect(joinInTurns([large]) === large).toBe(true);
});

test("other work has turns while a large body is joined", async () => {
  let turns = 0;
  const count = () => {
    turns++;
    next = setImmediate(count);
  };
  let next = setImmediate(count);
  const { start } = await gather(Readable.from(chunksOf(large)));
  clearImmediate(next);
  expect(start.equals(large)).toBe(true);
  expect(turns).toBeGreaterThanOrEqual(4);
});

test("a large event comes after pauses, and before the event that follows it", () => {
  const splitter = new SseSplitter(2 * large.length);
  const stream = Buffer.concat([Buffer.from("data: "), large, Buffer.from("\n\ndata: next\n\n")]);
  const pieces = chunksOf(stream).flatMap((chunk) => [...splitter.push(chunk)]);
  expect(pieces.map(({ kind }) => kind).join(" ")).toMatch(/^(pause ){4,}event event$/);
  expect(pieces.at(-2).data.equals(large)).toBe(true);
  expect(Buffer.concat(pieces.map(({ raw }) => raw)).equals(stream)).toBe(true);
});
