import { hash, randomUUID } from "node:crypto";
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { parseJson } from "../json.js";
import { OWNER_ONLY_FILE } from "./home.js";

const FORMAT = 1;

export interface Saved {
  v: number;
  /** How much of the ledger the entries follow from, and the hash of that much. */
  size: number;
  sum: string;
  entries: object[];
}

/** Whether a ledger still starts as it did when it was saved. */
export const isWhole = (ledger: Buffer, { size, sum }: Saved): boolean =>
  hash("sha256", ledger.subarray(0, size)) === sum;

/** A ledger's checksum, and a copy of the entries that it must not lose. One that was cut short shows no sign of it. */
export class Spare {
  constructor(private readonly path: string) {}

  save(entries: object[], ledger: Buffer): void {
    const saved: Saved = { v: FORMAT, size: ledger.length, sum: hash("sha256", ledger), entries };
    // Written in place, it would look damaged to a reader, and a full disk would empty it.
    const draft = `${this.path}.${randomUUID()}`;
    try {
      writeFileSync(draft, JSON.stringify(saved), { mode: OWNER_ONLY_FILE, flush: true });
      renameSync(draft, this.path);
    } finally {
      rmSync(draft, { force: true });
    }
  }

  /** Undefined if it is missing or damaged. */
  read(): Saved | undefined {
    const saved = existsSync(this.path) ? (parseJson(readFileSync(this.path, "utf8")) as Saved | undefined) : undefined;
    return saved?.v === FORMAT && Array.isArray(saved.entries) ? saved : undefined;
  }
}
