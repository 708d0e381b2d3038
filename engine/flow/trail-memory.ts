import { LRUCache } from "lru-cache";
import type { Hasher } from "../state/hasher.js";
import type { Journal, Stream } from "../state/journal.js";

/** Enough characters to hold 32 letters in hex. */
const TAIL = 96;
const MAX_LANES = 32;
const MAX_TRAILS = 256;
const LIFE_MS = 3_600_000;
const FULL_STREAM_BYTES = 8 * 1024 * 1024;

type Lane = [name: string, [tail: string, lastValue: string]];

/**
 * Lets data be recognised when it leaves in pieces. For each destination it keeps the last few characters sent in
 * each lane (an argument, a query value, a part of the path or the host), encrypted, to put before the next piece.
 */
export class TrailMemory {
  private readonly stream: Stream;
  /** Made at the first trail, since most sessions never have one. */
  private trails: LRUCache<number, Buffer> | undefined;
  /** This engine's last record. The next call mostly goes the same way, and then there is nothing to decrypt. */
  private written: { sealed: Buffer; json: string } | undefined;

  constructor(
    journal: Journal,
    name: string,
    private readonly hasher: Hasher,
  ) {
    this.stream = journal.stream(
      name,
      (record) => {
        this.trails ??= new LRUCache({ max: MAX_TRAILS });
        this.trails.set(record.int(), Buffer.from(record.blob()));
      },
      LIFE_MS,
    );
  }

  get bytes(): number {
    return 1024 * (this.trails?.size ?? 0);
  }

  /** Adds a call's values to the trail, and returns each one that changed, with what went before it. */
  follow(destination: number, lanes: [string, string][], now: number): { tail: string; piece: string }[] {
    this.stream.catchUp(now);
    const sealed = this.trails?.get(destination);
    const before = new Map(sealed && this.opened(sealed));
    const after: Lane[] = [];
    const pieces: { tail: string; piece: string }[] = [];
    for (const [lane, value] of lanes.slice(0, MAX_LANES)) {
      const [tail, last] = before.get(lane) ?? ["", ""];
      const ending = value.slice(-TAIL);
      const piece = ending === last ? "" : withoutLabel(value.slice(0, 2 * TAIL), last);
      if (tail && piece) pieces.push({ tail, piece });
      after.push([lane, [(value.length > TAIL ? ending : tail + piece).slice(-TAIL), ending]]);
    }
    if (this.stream.fill(now) < FULL_STREAM_BYTES) {
      const record = this.stream.record(now + LIFE_MS).int(destination);
      const json = JSON.stringify(after);
      this.written = { sealed: this.hasher.seal(json), json };
      record.blob(this.written.sealed);
      this.stream.append({ restsOn: "its stream" });
    }
    return pieces;
  }

  private opened(sealed: Buffer): Lane[] {
    return JSON.parse(this.written?.sealed.equals(sealed) ? this.written.json : this.hasher.unseal(sealed));
  }
}

/** Takes off a label that every piece repeats, such as "part 2 of 9: ". */
function withoutLabel(value: string, previous: string): string {
  const label = /^.{0,40}?[:=#]/.exec(value)?.[0];
  const shape = (text: string): string => text.replace(/\d+/g, "0");
  return label && shape(previous).startsWith(shape(label)) ? value.slice(label.length) : value;
}
