import { appendFileSync, closeSync, mkdirSync, openSync, readSync, type Stats, statSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, SetupError } from "../errors.js";
import { parseJson } from "../json.js";
import type { Log } from "../log.js";
import { OWNER_ONLY_FILE, OWNER_ONLY_FOLDER } from "./home.js";
import type { Ledger, LedgerReader } from "./ledger.js";
import { isWhole, type Spare } from "./spare.js";

const NO_BYTES = Buffer.alloc(0);
const AFTER_A_LOSS =
  'so every grant is void: allow again what you still need. A kill switch that was on stays on until "mcpwatch kill off".';

/** An append-only file of JSON lines. */
export class FileLedger implements Ledger {
  size = 0;
  /** The file as it was when it was last read. Its size may include a line without an end. */
  private seen: Stats | undefined;
  private isLoaded = false;

  /** With a `spare`, damage to the file is noticed, and the reader's survivors outlive it. */
  constructor(
    private readonly path: string,
    private readonly reader: LedgerReader,
    private readonly log: Log = () => {},
    private readonly spare?: Spare,
  ) {}

  append(entries: object[]): void {
    if (entries.length === 0) return;
    // The spare must not come to vouch for damage, and whatever is put back must come before these, which may undo it.
    if (this.spare) this.load(this.spare);
    this.write(entries);
  }

  catchUp(mayRestore = true): void {
    const stats = this.stat();
    const { seen } = this;
    const isLost =
      seen && (stats?.ino !== seen.ino || stats.birthtimeMs !== seen.birthtimeMs || stats.size < seen.size);
    if (this.isLoaded && !isLost) {
      if (stats === undefined || (stats.size === seen?.size && stats.mtimeMs === seen.mtimeMs)) return;
      // All is read again after a change in place, or a damaged line: the file may have been emptied and have grown.
      if (stats.size !== seen?.size && this.replay(this.read(this.size, stats.size), stats)) return;
    }
    if (isLost) this.log(`${this.path} was removed or replaced.`);
    this.load(mayRestore ? this.spare : undefined);
  }

  private write(entries: object[]): void {
    const { spare } = this;
    try {
      mkdirSync(dirname(this.path), OWNER_ONLY_FOLDER);
      // The first newline ends a line that a killed writer may have left torn.
      const lines = `\n${entries.map((entry) => JSON.stringify(entry)).join("\n")}\n`;
      appendFileSync(this.path, lines, { mode: OWNER_ONLY_FILE, flush: true });
      // The spare is out of date until it is saved, so it is not asked. A save may overwrite another writer's later one.
      do {
        this.catchUp(false);
        spare?.save(this.reader.survivors?.() ?? [], this.read(0, this.size));
      } while (spare && this.stat()?.size !== this.seen?.size);
    } catch (error) {
      throw new SetupError(`${this.path} cannot be written: ${messageOf(error)}`);
    }
  }

  private load(spare: Spare | undefined): void {
    const { reader } = this;
    // In this order, since a spare that is newer than the bytes would take them for cut short.
    const saved = spare?.read();
    const stats = this.stat();
    const remembered = spare && !stats?.size ? (reader.survivors?.() ?? []) : [];
    reader.clear();
    this.size = 0;
    this.seen = undefined;
    this.isLoaded = false;
    let bytes: Buffer = NO_BYTES;
    let isDamaged = false;
    let amends: object[] = [];
    try {
      if (stats) bytes = this.read(0, stats.size);
      isDamaged = !this.replay(bytes, stats);
      this.isLoaded = true;
    } finally {
      // Damage past what the spare vouches for is a write that never succeeded.
      const hasLost = saved ? !isWhole(bytes, saved) : isDamaged || remembered.length > 0;
      if (spare && hasLost) amends = [...(saved?.entries ?? remembered), ...(reader.afterLoss?.() ?? [])];
      // They count even if the file can be neither read nor written.
      for (const entry of amends) reader.apply(entry);
    }
    if (amends.length > 0) {
      this.log(`${this.path} is damaged or was removed, ${AFTER_A_LOSS}`);
      this.write(amends);
    } else if (isDamaged) {
      this.log(`${this.path} is damaged, and only its intact lines count. Deleting it starts it afresh.`);
    }
  }

  private stat(): Stats | undefined {
    return statSync(this.path, { throwIfNoEntry: false });
  }

  private read(from: number, to: number): Buffer {
    const bytes = Buffer.allocUnsafe(to - from);
    const fd = openSync(this.path, "r");
    try {
      return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, from));
    } catch (error) {
      throw new SetupError(`${this.path} cannot be read: ${messageOf(error)}`);
    } finally {
      closeSync(fd);
    }
  }

  /** Applies the whole lines, and returns whether all was in order. The last line may still be on its way. */
  private replay(bytes: Buffer, stats: Stats | undefined): boolean {
    const whole = bytes.lastIndexOf(10) + 1;
    const lines = bytes.toString("utf8", 0, whole).split("\n");
    const entries = lines.filter(Boolean).map(parseJson);
    this.size += whole;
    this.seen = stats;
    for (const entry of entries) this.reader.apply(entry);
    return !entries.includes(undefined) && (whole === bytes.length || bytes[whole] === 123);
  }
}
