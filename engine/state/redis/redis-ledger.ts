import { parseJson } from "../../json.js";
import type { Ledger, LedgerReader } from "../ledger.js";
import type { Channel, Entry, Receiver } from "./channel.js";
import type { Rounds } from "./rounds.js";

/** A ledger as a Redis stream, with one Redis entry for each append. */
export class RedisLedger implements Ledger {
  size = 0;
  private readonly channel: Channel;
  private born: string | undefined;

  /** `index` is the ledger that lists this one, if it is in a folder. */
  constructor(
    private readonly rounds: Rounds,
    private readonly name: string,
    open: (receive: Receiver["receive"]) => Channel,
    private readonly reader: LedgerReader,
    private readonly index: RedisLedger | undefined,
  ) {
    this.channel = open((...news) => this.receive(...news));
  }

  append(entries: object[], until?: number): void {
    if (entries.length === 0) return;
    if (this.size === 0) this.index?.append([{ name: this.name }]);
    this.rounds.append(this.entryOf(entries, until));
  }

  catchUp(): void {
    this.rounds.read(this.channel);
  }

  private entryOf(entries: object[], until?: number): Entry {
    const plain = Buffer.from(JSON.stringify(entries));
    const lifeMs = until && Math.max(1, Math.ceil(until - Date.now()));
    return { channel: this.channel, plain, gist: plain, lifeMs, restsOn: "nothing" };
  }

  private receive(appends: Buffer[], born?: string, isCut = false): void {
    const entries = appends.flatMap((append) => parseJson(append.toString()) as object[]);
    // An answer from before the loss may be read after one from since.
    const isLost = Number(born) > Number(this.born);
    if (isLost || this.born === undefined) this.born = born;
    if (isLost) {
      const survivors = this.reader.survivors?.() ?? [];
      this.reader.clear();
      this.size = 0;
      for (const entry of survivors) this.reader.apply(entry);
    }
    for (const append of appends) this.size += append.length;
    for (const entry of entries) this.reader.apply(entry);
    if (isLost || isCut) this.restore(new Set(entries.map((entry) => JSON.stringify(entry))));
    // What is left of a ledger that was cut short may say what its lost end had taken back.
    if (isCut && !isLost && this.reader.afterLoss) this.rounds.post(this.entryOf(this.reader.afterLoss()));
  }

  /** Puts back what still stands, unless another engine has done so. */
  private restore(present: Set<string>): void {
    const missing = this.reader.survivors?.().filter((entry) => !present.has(JSON.stringify(entry))) ?? [];
    if (missing.length === 0) return;
    if (this.index) this.rounds.post(this.index.entryOf([{ name: this.name }]));
    this.rounds.post(this.entryOf(missing));
  }
}
