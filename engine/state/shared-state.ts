import { Control } from "../control/control.js";
import type { Log } from "../log.js";
import { FileJournal } from "./file-journal.js";
import { HomeWatch } from "./home-watch.js";
import type { Journal } from "./journal.js";
import { LOCAL_SESSION } from "./sessions.js";
import type { Store } from "./store.js";
import { Taint } from "./taint.js";

/** A store, and what has been read from it. The engines of `mcpwatch start` have one between them, whatever their number. */
export class SharedState {
  readonly control: Control;
  /** For each engine, what makes it drop all that it has read from the journal. */
  private readonly members = new Set<() => void>();
  private opened: Journal | undefined;
  private homeWatch: HomeWatch | undefined;
  private localTaint: Taint | undefined;

  constructor(
    readonly store: Store,
    readonly taintMs: number,
    private readonly log: Log,
  ) {
    this.control = new Control(store);
  }

  /** Opened at its first use, since the mode `off` writes nothing. */
  get journal(): Journal {
    if (this.opened === undefined) {
      const { store } = this;
      this.opened = store.journal(this.taintMs);
      if (this.opened instanceof FileJournal)
        this.homeWatch = new HomeWatch(store.home, store.hasher, this.opened, this.log);
    }
    return this.opened;
  }

  /** Only the local session is that of several servers in one process. */
  taintOf(key: string): Taint {
    const { hasher } = this.store;
    const id = key === LOCAL_SESSION ? key : hasher.name(key);
    const epoch = this.control.epochOf(id);
    if (key !== LOCAL_SESSION) return new Taint(this.journal, hasher, id, epoch);
    if (this.localTaint?.epoch !== epoch) this.localTaint = new Taint(this.journal, hasher, id, epoch);
    return this.localTaint;
  }

  /** Throws for as long as the home cannot be used. */
  lookAtHome(): void {
    this.homeWatch?.look(this.forget);
  }

  join(forget: () => void): void {
    this.members.add(forget);
  }

  /** The last engine to leave closes the store. */
  leave(forget: () => void): void {
    this.members.delete(forget);
    if (this.members.size > 0) return;
    this.opened?.close();
    this.store.close();
  }

  private readonly forget = (): void => {
    for (const forget of this.members) forget();
    this.localTaint = undefined;
  };
}
