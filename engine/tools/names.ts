import type { Hasher } from "../state/hasher.js";
import type { Journal, Stream } from "../state/journal.js";
import { skeletonOf } from "./poison.js";

const MAX_NAMES = 20_000;

interface Offer {
  server: string;
  /** The hash of the name as it is spelled, in any case. */
  spelling: number;
  expires: number;
}

/** The tool names that each of a session's servers offers, so that one can be told from passing for another. */
export class ToolNames {
  private readonly stream: Stream;
  private readonly offers = new Map<number, Offer[]>();
  private firstServer: string | undefined;
  private hasSeveralServers = false;

  constructor(
    journal: Journal,
    name: string,
    private readonly hasher: Hasher,
  ) {
    this.stream = journal.stream(name, (record) => {
      const server = record.text();
      const hashes = record.ints();
      this.firstServer ??= server;
      this.hasSeveralServers ||= server !== this.firstServer;
      for (let at = 0; at < hashes.length && this.offers.size < MAX_NAMES; at += 2) {
        const offer = { server, spelling: hashes[at + 1], expires: record.expires };
        const others = this.offers
          .get(hashes[at])
          ?.filter((each) => each.server !== server || each.spelling !== offer.spelling);
        this.offers.set(hashes[at], others ? [...others.slice(-7), offer] : [offer]);
      }
    });
  }

  get bytes(): number {
    return 200 * this.offers.size;
  }

  /** Whether any other server has offered a name. */
  hasRivals(server: string, now: number): boolean {
    this.stream.catchUp(now);
    return this.hasSeveralServers || (this.firstServer ?? server) !== server;
  }

  /** Another server that offers this name, or one that looks like it. */
  rivalFor(name: string, server: string, now: number): { server: string; isSameName: boolean } | undefined {
    this.stream.catchUp(now);
    const rivals =
      this.offers.get(this.keyOf(name))?.filter((offer) => offer.server !== server && offer.expires > now) ?? [];
    const same = rivals.find(({ spelling }) => spelling === this.hasher.text(name));
    return rivals.length === 0 ? undefined : { server: (same ?? rivals[0]).server, isSameName: same !== undefined };
  }

  learn(names: string[], server: string, now: number, expires: number): void {
    this.stream.catchUp(now);
    const isFresh = (offer: Offer): boolean => offer.server === server && offer.expires > (now + expires) / 2;
    const hashes: number[] = [];
    for (const name of names.slice(0, MAX_NAMES)) {
      const key = this.keyOf(name);
      if (!this.offers.get(key)?.some(isFresh)) hashes.push(key, this.hasher.text(name));
    }
    if (hashes.length === 0) return;
    this.stream.record(expires).text(server).ints(hashes);
    this.stream.append();
  }

  private keyOf(name: string): number {
    return this.hasher.text(skeletonOf(name));
  }
}
