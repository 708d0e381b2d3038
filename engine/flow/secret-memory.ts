import { BLOCK, type Hasher } from "../state/hasher.js";
import type { Journal, Stream } from "../state/journal.js";
import { allot } from "./fair-share.js";
import { HashFilter } from "./hash-filter.js";
import { type Remembered, readSource, type Source, writeSource } from "./source.js";
import { lettersIn } from "./view.js";

/** The hashes of about 4,000 secrets for each session. */
const MAX_HASHES = 120_000;
const MAX_SECRETS_PER_READ = 1000;
/** Past this in one hour, a read stores only its first secrets, and past twice this, none. */
const FULL_STREAM_BYTES = 8 * 1024 * 1024;
const MAX_SECRETS_WHEN_FULL = 4;
/** This many letters in a row give a secret away; a shorter secret must be there whole. */
const TELLING_LETTERS = 16;
/** Of a long secret only the end is kept: the start of a key file is the same in every key. */
const KEPT_LETTERS = 256;

export interface TrackedSecret {
  source: Remembered;
  /** What it is, such as "a GitHub token". */
  what: string;
  hashes: Int32Array;
}

/** The secrets that a session has read, apart from its other text so that no amount of that can flush them out. */
export class SecretMemory {
  private readonly stream: Stream;
  private secrets: TrackedSecret[] = [];
  private hashCount = 0;
  /** For each block of each secret, the newest secrets that hold it. */
  private holders = new Map<number, readonly TrackedSecret[]>();
  /** Of the keys of `holders`. It is made at a look-up, and dropped when they outgrow it. */
  private filter: HashFilter | undefined;

  constructor(
    journal: Journal,
    name: string,
    private readonly hasher: Hasher,
  ) {
    this.stream = journal.stream(name, (record) => {
      const source = readSource(record);
      for (let left = record.int(); left > 0; left--) this.add({ source, what: record.text(), hashes: record.ints() });
      if (this.hashCount > MAX_HASHES) this.makeRoom();
    });
  }

  get bytes(): number {
    return 52 * this.hashCount;
  }

  learn(found: readonly { what: string; value: string }[], source: Source, now: number, expires: number): void {
    const fill = this.stream.fill(now);
    if (fill > 2 * FULL_STREAM_BYTES) return;
    const distinct = [...new Map(found.map((secret) => [secret.value, secret])).values()];
    const kept = distinct.slice(0, fill > FULL_STREAM_BYTES ? MAX_SECRETS_WHEN_FULL : MAX_SECRETS_PER_READ);
    const record = writeSource(this.stream.record(expires), source).int(kept.length);
    for (const { what, value } of kept) {
      const letters = lettersIn(value);
      const skipped = letters.length > 100 ? Math.max(letters.length >> 1, letters.length - KEPT_LETTERS) : 0;
      record.text(what).ints(this.hasher.everyBlock(letters.subarray(skipped)));
    }
    this.stream.append();
  }

  hasAny(now: number): boolean {
    this.stream.catchUp(now);
    return this.secrets.length > 0;
  }

  /** The live secrets that a text gives away, and at how many offsets, given the hash of the block at each. */
  foundIn(hashes: Int32Array, now: number): Map<TrackedSecret, number> {
    const found = new Map<TrackedSecret, number>();
    this.filter ??= this.newFilter();
    const { filter } = this;
    for (let at = 0; at < hashes.length; at++) {
      const holders = filter.mayHold(hashes[at]) ? this.holders.get(hashes[at]) : undefined;
      if (holders === undefined) continue;
      for (const secret of holders) {
        if (secret.source.expires <= now) continue;
        const span = Math.min(secret.hashes.length - 1, TELLING_LETTERS - BLOCK);
        const offset = secret.hashes.indexOf(hashes[at]);
        const fits = at + span < hashes.length && offset + span < secret.hashes.length;
        if (fits && secret.hashes[offset + span] === hashes[at + span]) found.set(secret, (found.get(secret) ?? 0) + 1);
      }
    }
    return found;
  }

  private add(secret: TrackedSecret): void {
    if (secret.hashes.length === 0) return;
    this.secrets.push(secret);
    this.hashCount += secret.hashes.length;
    // Nearly every block has one holder, and those share one list.
    const alone = [secret];
    for (const hash of secret.hashes) {
      const others = this.holders.get(hash);
      this.holders.set(hash, others ? [secret, ...others.slice(0, 3)] : alone);
      this.filter?.add(hash);
    }
    if (this.filter && this.holders.size > 2 * this.filter.words.length) this.filter = undefined;
  }

  private newFilter(): HashFilter {
    const filter = new HashFilter(new Int32Array(2 ** Math.ceil(Math.log2(1 + this.holders.size))));
    for (const hash of this.holders.keys()) filter.add(hash);
    return filter;
  }

  private makeRoom(): void {
    const now = Date.now();
    const live = this.secrets.filter((secret) => secret.source.expires > now);
    const describe = (secret: TrackedSecret) => ({ quota: secret.source.quota, size: secret.hashes.length });
    const allotted = allot(live, 0.75 * MAX_HASHES, KEPT_LETTERS, describe);
    this.secrets = [];
    this.hashCount = 0;
    this.holders = new Map();
    this.filter = undefined;
    for (const secret of live) if (allotted.get(secret) === secret.hashes.length) this.add(secret);
  }
}
