import { BLOCK } from "../state/hasher.js";
import { allot } from "./fair-share.js";
import { HashFilter } from "./hash-filter.js";
import type { Remembered } from "./source.js";

/** About 14 MB of prose for each exposure of a session. Past it, the largest reads are thinned. */
const MAX_BLOCKS = 1_400_000;
/** What the note of one read costs, in blocks, so that many tiny reads are bounded too. */
const READ_COST = 48;
/** A read is never thinned below this; older ones are forgotten instead. */
const SMALLEST_THINNED = 256;
/** Thinning keeps runs of this many blocks, so that what is left can still match 32 letters in a row. */
const KEPT_RUN = 4;

const NOTHING = new Int32Array(0);
const SLOTS_PER_FILTER_WORD = 4;
/** Only a text of this many letters repays the memory of a filter. */
const FILTERED_LETTERS = 16_384;
const POSITION_BITS = 21;
const FULL_SLOTS = 1 << POSITION_BITS;
const POSITION_MASK = FULL_SLOTS - 1;

interface Read {
  source: Remembered;
  start: number;
  count: number;
}

export interface Overlap {
  source: Remembered;
  /** How many letters of the text were found in the read, and how many the read has. */
  letters: number;
  ofLetters: number;
  /** Where in the text the first and the last of them stand. */
  start: number;
  end: number;
}

/** Copies evenly spread runs of `count` blocks to `to`, at most `keep` in all, and returns how many. */
export function thin(blocks: Int32Array, start: number, count: number, keep: number, to: number): number {
  if (keep >= count) {
    blocks.copyWithin(to, start, start + count);
    return count;
  }
  const runs = Math.floor(keep / KEPT_RUN);
  const runsBefore = Math.floor(count / KEPT_RUN);
  for (let run = 0; run < runs; run++) {
    const from = start + KEPT_RUN * Math.floor((run * runsBefore) / runs);
    for (let offset = 0; offset < KEPT_RUN; offset++) blocks[to + KEPT_RUN * run + offset] = blocks[from + offset];
  }
  return runs * KEPT_RUN;
}

/** Full-size arrays that no index uses any more. The collector frees such memory too late to keep a bound. */
const spares: Int32Array[] = [];
const MAX_SPARES = 9;

function newArray(length: number): Int32Array {
  const at = spares.findIndex((spare) => spare.length === length);
  return at < 0 ? new Int32Array(length) : spares.splice(at, 1)[0].fill(0);
}

const pairHash = (first: number, second: number): number => Math.imul(first, 0x2545f491) ^ second;

/**
 * Remembers text as the hashes of its 8-letter blocks, and finds it again by pairs of neighbours: 64 bits for 16
 * letters. Any 23 letters in a row hold such a pair.
 */
export class ContentIndex {
  private reads: Read[] = [];
  private blocks: Int32Array = NOTHING;
  private count = 0;
  /** Open addressing. A slot holds a pair's position plus one, under 11 more bits of its hash. */
  private slots: Int32Array = NOTHING;
  /** Of the indexed pairs, once a long text has been looked up. */
  private filter: HashFilter | undefined;
  private indexed = 0;

  get isEmpty(): boolean {
    return this.count === 0;
  }

  get bytes(): number {
    const filterBytes = this.filter?.words.byteLength ?? 0;
    return this.blocks.byteLength + this.slots.byteLength + filterBytes + 4 * READ_COST * this.reads.length;
  }

  /** Gives up its memory, and is empty afterwards. */
  clear(): void {
    for (const array of [this.blocks, this.slots, this.filter?.words ?? NOTHING])
      if (array.length >= FULL_SLOTS / SLOTS_PER_FILTER_WORD && spares.length < MAX_SPARES) spares.push(array);
    this.blocks = NOTHING;
    this.slots = NOTHING;
    this.filter = undefined;
    this.reads = [];
    this.count = 0;
    this.indexed = 0;
  }

  add(source: Remembered, hashes: Buffer, now: number): void {
    const count = hashes.length >> 2;
    if (this.count + count + READ_COST * this.reads.length > MAX_BLOCKS) this.makeRoom(count, now);
    if (this.count + count > this.blocks.length) {
      const wanted = 2 * (this.count + count);
      // Pages that are never written cost nothing, and growing step by step would leave large garbage behind.
      const grown = newArray(wanted > 65_536 ? MAX_BLOCKS : wanted);
      grown.set(this.blocks.subarray(0, this.count));
      this.blocks = grown;
    }
    new Uint8Array(this.blocks.buffer).set(hashes, 4 * this.count);
    this.reads.push({ source, start: this.count, count });
    this.count += count;
  }

  newestSource(now: number, fits: (source: Remembered) => boolean): Remembered | undefined {
    return this.reads.findLast(({ source }) => source.expires > now && fits(source))?.source;
  }

  /** The live reads that share letters with a text, given the hash of the block at each of its offsets. */
  overlaps(hashes: Int32Array, now: number): Overlap[] {
    if (this.indexed < this.count - 1) this.index();
    const found: Overlap[] = [];
    if (this.slots.length === 0) return found;
    let byOrigin: Map<number, Overlap> | undefined;
    if (hashes.length >= FILTERED_LETTERS) this.filter ??= this.newFilter();
    const { filter } = this;
    for (let at = 0; at + BLOCK < hashes.length; at++) {
      if (filter && !filter.mayHold(pairHash(hashes[at], hashes[at + BLOCK]))) continue;
      const position = (this.slots[this.slotOf(hashes[at], hashes[at + BLOCK])] & POSITION_MASK) - 1;
      if (position < 0) continue;
      const { source, count } = this.readAt(position);
      if (source.expires <= now) continue;
      byOrigin ??= new Map();
      let overlap = byOrigin.get(source.origin);
      if (overlap === undefined) {
        overlap = { source, letters: 0, ofLetters: BLOCK * count, start: at, end: 0 };
        byOrigin.set(source.origin, overlap);
        found.push(overlap);
      }
      overlap.letters += at + 2 * BLOCK - Math.max(at, overlap.end);
      overlap.end = at + 2 * BLOCK;
    }
    return found;
  }

  /** The slot that holds a pair, or else the empty one where it belongs. */
  private slotOf(first: number, second: number): number {
    const { slots, blocks } = this;
    const hash = pairHash(first, second);
    const mask = slots.length - 1;
    for (let slot = hash & mask; ; slot = (slot + 1) & mask) {
      const entry = slots[slot];
      if (entry === 0) return slot;
      if ((entry ^ hash) >>> POSITION_BITS !== 0) continue;
      const position = (entry & POSITION_MASK) - 1;
      if (blocks[position] === first && blocks[position + 1] === second) return slot;
    }
  }

  /** Indexing waits for the first look-up, so a server that only reads never pays for it. The newest read wins. */
  private index(): void {
    if (this.count > 0.7 * this.slots.length) {
      this.slots = newArray(this.count > MAX_BLOCKS / 8 ? FULL_SLOTS : 2 ** Math.ceil(Math.log2(3 * this.count)));
      this.filter = undefined;
      this.indexed = 0;
    }
    const { blocks, slots, filter } = this;
    for (let position = this.indexed; position < this.count - 1; position++) {
      const first = blocks[position];
      const second = blocks[position + 1];
      const hash = pairHash(first, second);
      slots[this.slotOf(first, second)] = (hash & ~POSITION_MASK) | (position + 1);
      filter?.add(hash);
    }
    this.indexed = this.count - 1;
  }

  private newFilter(): HashFilter {
    const { blocks } = this;
    const filter = new HashFilter(newArray(this.slots.length / SLOTS_PER_FILTER_WORD));
    for (let position = 0; position < this.indexed; position++)
      filter.add(pairHash(blocks[position], blocks[position + 1]));
    return filter;
  }

  private readAt(position: number): Read {
    let low = 0;
    let high = this.reads.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.reads[middle].start <= position) low = middle;
      else high = middle - 1;
    }
    return this.reads[low];
  }

  /** Frees a quarter more than is needed, so that the work is spread over many reads. */
  private makeRoom(needed: number, now: number): void {
    const live = this.reads.filter((read) => read.source.expires > now);
    const describe = (read: Read) => ({ quota: read.source.quota, size: read.count + READ_COST });
    const allotted = allot(live, 0.75 * (MAX_BLOCKS - needed), SMALLEST_THINNED + READ_COST, describe);
    this.count = 0;
    this.reads = live.filter((read) => (allotted.get(read) ?? 0) > READ_COST);
    for (const read of this.reads) {
      read.count = thin(this.blocks, read.start, read.count, (allotted.get(read) ?? 0) - READ_COST, this.count);
      read.start = this.count;
      this.count += read.count;
    }
    this.slots.fill(0);
    this.filter?.words.fill(0);
    this.indexed = 0;
  }
}
