import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ContentIndex } from "../../engine/flow/content-index.js";
import { HashFilter } from "../../engine/flow/hash-filter.js";
import { lettersIn } from "../../engine/flow/view.js";
import { Scan } from "../../engine/scan/scan.js";
import { BLOCK, Hasher } from "../../engine/state/hasher.js";

const SEEDED = { seed: 8, numRuns: 200 };
const hasher = new Hasher(Buffer.alloc(32, 7));

test("a filter of any size holds every hash that was added", () => {
  const holds = (hashes, bits) => {
    const filter = new HashFilter(new Int32Array(1 << bits));
    for (const hash of hashes) filter.add(hash);
    return hashes.every((hash) => filter.mayHold(hash));
  };
  fc.assert(fc.property(fc.int32Array(), fc.nat(10), holds), SEEDED);
});

test("a filter turns away nearly all other hashes", () => {
  const hashes = hasher.everyBlock(randomBytes(23_000));
  const filter = new HashFilter(new Int32Array(1024));
  for (const hash of hashes.subarray(0, 3000)) filter.add(hash);
  expect(hashes.subarray(3000).filter((hash) => filter.mayHold(hash)).length).toBeLessThan(1000);
});

test("each read is still found after the index has grown, and after it was cleared and filled again", () => {
  const index = new ContentIndex();
  for (const sizes of [[64, 640, 64_000, 64, 2_000_000, 64], [2_000_000]]) {
    const texts = sizes.map((size) => randomBytes(size));
    for (const [origin, text] of texts.entries()) {
      const blocks = new Int32Array(text.length / BLOCK);
      hasher.blocks(text, 0, BLOCK, blocks.length, blocks, 0);
      index.add({ origin, expires: 1, quota: 0, label: "", server: "" }, Buffer.from(blocks.buffer), 0);
      for (let earlier = 0; earlier <= origin; earlier++) {
        const excerpt = texts[earlier].subarray(3, 40);
        // A long text is looked up through the filter, which later reads must keep up to date.
        for (const sent of [excerpt, Buffer.concat([Buffer.alloc(20_000), excerpt])])
          expect(index.overlaps(hasher.everyBlock(sent), 0)).toMatchObject([
            { source: { origin: earlier }, letters: 32 },
          ]);
      }
    }
    index.clear();
  }
});

test("the letters of a text are the scanner's, and outlast the next scan", () => {
  const holds = (text, next) => {
    const letters = lettersIn(text);
    lettersIn(next);
    return letters.equals(Scan.ofValue(text).lettersOf(0));
  };
  fc.assert(fc.property(fc.string({ unit: "binary" }), fc.string(), holds), SEEDED);
});
