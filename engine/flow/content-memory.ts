import { IntList } from "../scan/int-list.js";
import type { Scan } from "../scan/scan.js";
import { isTurnOver, type Steps } from "../scan/steps.js";
import { STRING, type Token } from "../scan/tape.js";
import { BLOCK, type Hasher } from "../state/hasher.js";
import type { Journal, Stream } from "../state/journal.js";
import { ContentIndex, type Overlap, thin } from "./content-index.js";
import { type Remembered, readSource, type Source, writeSource } from "./source.js";

const MIB = 1024 * 1024;
/** The most blocks that one read may store, by how much its stream has stored this hour. This bounds the disk. */
const READ_LIMITS = [
  { upTo: 16 * MIB, blocks: 1_000_000 },
  { upTo: 24 * MIB, blocks: 16_384 },
  { upTo: 32 * MIB, blocks: 1024 },
  { upTo: 40 * MIB, blocks: 64 },
];
/** A string from this size up is hashed from its own start, and only once if the message repeats it. */
const LONG_TEXT = 64;

/** How many blocks are hashed between two looks at the clock. */
const STEP_BLOCKS = 16_384;

/** Kept from one read to the next, unless a read that has paused holds it. */
let spareBlocks: IntList | undefined;

/** Pairs of offsets in the letters, one for each string. In `rows`, short keys and values run together, as in JSON text. */
function stretchesOf(scan: Scan, root: Token, rows: Token): number[] {
  const { tape } = scan;
  const { letters } = scan.text;
  const stretches: number[] = [];
  const add = (start: number, end: number): void => {
    if (end - start >= 2 * BLOCK) stretches.push(start, end);
  };
  let previousStart = 0;
  let previousEnd = 0;
  let rowsFrom = rows < 0 ? 0 : tape.firstLetter(rows);
  for (let token = root, last = tape.next(root); token < last; token++) {
    if (tape.kind(token) !== STRING) continue;
    const start = tape.firstLetter(token);
    const end = scan.letterEnd(token);
    if (rows >= 0 && token >= rows && token < tape.next(rows)) {
      if (end - start < LONG_TEXT) continue;
      add(rowsFrom, start);
      rowsFrom = end;
    }
    if (end - start >= LONG_TEXT) {
      const isAsLong = end - start === previousEnd - previousStart;
      if (isAsLong && letters.compare(letters, previousStart, previousEnd, start, end) === 0) continue;
      previousStart = start;
      previousEnd = end;
    }
    add(start, end);
  }
  if (rows >= 0) add(rowsFrom, scan.letterEnd(rows));
  return stretches;
}

function* fingerprint(hasher: Hasher, letters: Buffer, stretches: number[], blocks: IntList): Steps {
  for (let stretch = 0; stretch < stretches.length; stretch += 2) {
    const start = stretches[stretch];
    const end = stretches[stretch + 1];
    const count = Math.floor((end - start) / BLOCK);
    const at = blocks.extend(count);
    for (let done = 0; done < count; done += STEP_BLOCKS) {
      const size = Math.min(STEP_BLOCKS, count - done);
      hasher.blocks(letters, start + done * BLOCK, BLOCK, size, blocks.values, at + done);
      if (isTurnOver()) yield;
    }
    // The last letters would otherwise be in no block, and in a short text they are much of it.
    if ((end - start) % BLOCK === 0 || end - start > 8 * LONG_TEXT) continue;
    const last = blocks.extend(2);
    hasher.blocks(letters, end - 2 * BLOCK, BLOCK, 2, blocks.values, last);
  }
}

/** The text of one exposure that a session has read. */
export class ContentMemory {
  private readonly index = new ContentIndex();
  private readonly stream: Stream;

  constructor(
    journal: Journal,
    name: string,
    private readonly hasher: Hasher,
  ) {
    this.stream = journal.stream(name, (record) => this.index.add(readSource(record), record.blob(), Date.now()));
  }

  get bytes(): number {
    return this.index.bytes;
  }

  /** Frees the index. It is read from the journal again if it is needed. */
  unload(): void {
    this.index.clear();
    this.stream.rewind();
  }

  *learn(scan: Scan, root: Token, source: Source, now: number, expires: number): Steps {
    const stretches = stretchesOf(scan, root, scan.tape.member(root, "structuredContent"));
    if (stretches.length === 0) return;
    const blocks = spareBlocks ?? new IntList();
    spareBlocks = undefined;
    blocks.length = 0;
    yield* fingerprint(this.hasher, scan.text.letters, stretches, blocks);
    const fill = this.stream.fill(now);
    const limit = READ_LIMITS.find(({ upTo }) => fill < upTo)?.blocks;
    if (limit !== undefined) {
      const count = blocks.length > limit ? thin(blocks.values, 0, blocks.length, limit, 0) : blocks.length;
      if (isTurnOver()) yield;
      writeSource(this.stream.record(expires), source).ints(blocks.values, count);
      this.stream.append();
    }
    if (blocks.length <= MIB / 4) spareBlocks = blocks;
  }

  /** Catches up with other engines, and says whether there is anything to look in. */
  hasAny(now: number): boolean {
    this.stream.catchUp(now);
    return !this.index.isEmpty;
  }

  newestSource(now: number, fits: (source: Remembered) => boolean): Remembered | undefined {
    this.stream.catchUp(now);
    return this.index.newestSource(now, fits);
  }

  overlaps(hashes: Int32Array, now: number): Overlap[] {
    return this.index.overlaps(hashes, now);
  }
}
