export interface LedgerReader {
  apply(entry: unknown): void;
  /** The ledger was removed or replaced, so all that it said is void. */
  clear(): void;
  /** The entries to put back when a store has lost the ledger through no person's choice. */
  survivors?(): object[];
  /** The entries that make what is left safe to go by, when some of the ledger is lost. */
  afterLoss?(): object[];
}

/** Lasting state that engines share: JSON entries, which each replays in order. */
export interface Ledger {
  /** How many bytes have been read. */
  readonly size: number;
  /** Stores the entries, and then catches up. After `until` they mean nothing, and a store may drop them. */
  append(entries: object[], until?: number): void;
  catchUp(): void;
}
