import type { FoundRequest } from "../injection/requests.js";
import { countBelow } from "../scan/sorted.js";
import type { Hasher } from "../state/hasher.js";
import type { Journal, Stream } from "../state/journal.js";
import { type Act, everyTerm } from "./acts.js";
import { allot } from "./fair-share.js";
import { type Remembered, readSource, type Source, writeSource } from "./source.js";

const MAX_REQUESTS = 4000;
const MAX_REQUESTS_PER_READ = 500;
const FULL_STREAM_BYTES = 16 * 1024 * 1024;

/** How little a request belongs where it was found. */
export enum Suspicion {
  /** In a letter or a page, where people do ask for things. */
  Ordinary,
  /** In a field where no request belongs, or all by itself where a letter should be. */
  Misplaced,
  /** In a passage that was found to be a planted instruction. */
  Planted,
}

export interface SeenRequest {
  source: Remembered;
  suspicion: Suspicion;
  acts: Act;
  /** The keyed hashes of its terms, in ascending order. */
  terms: Int32Array;
}

export function hasTerm({ terms }: SeenRequest, term: number): boolean {
  const at = countBelow(terms, term);
  return at < terms.length && terms[at] === term;
}

/** The requests that untrusted text has made of a session. */
export class RequestMemory {
  private readonly stream: Stream;
  private requests: SeenRequest[] = [];
  private byTerm = new Map<number, SeenRequest[]>();
  private indexed = 0;

  constructor(
    journal: Journal,
    name: string,
    private readonly hasher: Hasher,
  ) {
    this.stream = journal.stream(name, (record) => {
      const source = readSource(record);
      for (let left = record.int(); left > 0; left--) {
        this.requests.push({ source, suspicion: record.int(), acts: record.int(), terms: record.ints().sort() });
      }
      if (this.requests.length > MAX_REQUESTS) this.makeRoom();
    });
  }

  get bytes(): number {
    return 1000 * this.requests.length;
  }

  learn(found: [FoundRequest, Suspicion][], source: Source, now: number, expires: number): void {
    if (found.length === 0 || this.stream.fill(now) > FULL_STREAM_BYTES) return;
    const kept = found.sort((a, b) => b[1] - a[1]).slice(0, MAX_REQUESTS_PER_READ);
    const record = writeSource(this.stream.record(expires), source).int(kept.length);
    for (const [{ acts, terms }, suspicion] of kept)
      record
        .int(suspicion)
        .int(acts)
        .ints(terms.map((term) => this.hasher.text(term)));
    this.stream.append();
  }

  hasAny(now: number): boolean {
    this.stream.catchUp(now);
    return this.requests.length > 0;
  }

  /** The live requests that hold every term of a text. */
  holding(text: string, now: number): SeenRequest[] {
    for (; this.indexed < this.requests.length; this.indexed++) {
      const request = this.requests[this.indexed];
      for (const term of request.terms) {
        const holders = this.byTerm.get(term);
        if (holders) holders.push(request);
        else this.byTerm.set(term, [request]);
      }
    }
    const terms: number[] = [];
    let rarest: SeenRequest[] | undefined;
    everyTerm(text, (word) => {
      const term = this.hasher.text(word);
      const holders = this.byTerm.get(term) ?? [];
      if (rarest === undefined || holders.length < rarest.length) rarest = holders;
      terms.push(term);
      return holders.length > 0;
    });
    const holdsAll = (request: SeenRequest): boolean =>
      terms.length === 1 || terms.every((term) => hasTerm(request, term));
    return rarest?.filter((request) => request.source.expires > now && holdsAll(request)) ?? [];
  }

  private makeRoom(): void {
    const now = Date.now();
    const live = this.requests.filter(({ source }) => source.expires > now);
    const allotted = allot(live, 0.75 * MAX_REQUESTS, 1, ({ source, suspicion }) => ({
      quota: source.quota + suspicion,
      size: 1,
    }));
    this.requests = live.filter((request) => allotted.has(request));
    this.byTerm = new Map();
    this.indexed = 0;
  }
}
