import { LRUCache } from "lru-cache";
import { OfferedTools } from "../tools/offered.js";
import { Caller } from "./caller.js";
import type { Hasher } from "./hasher.js";
import type { SharedState } from "./shared-state.js";
import { stemOf, type Taint } from "./taint.js";

/** The session of all that no user, credential or peer can be named for, such as a home's stdio servers. */
export const LOCAL_SESSION = "local";

const MAX_SESSIONS_IN_MEMORY = 1000;
const MAX_BYTES_IN_MEMORY = 56 * 1024 * 1024;
const EMPTY_SESSION_BYTES = 8192;

export const serverIdOf = (hasher: Hasher, server: string): string => hasher.name(server).slice(0, 12);

/** One server's view of what a session has read and done. */
export class Session {
  readonly id: string;
  readonly content: Taint["content"];
  readonly secrets: Taint["secrets"];
  readonly personal: Taint["personal"];
  readonly requests: Taint["requests"];
  readonly toolNames: Taint["toolNames"];
  readonly destinations: Taint["destinations"];
  readonly trails: Taint["trails"];
  /** The URL that this server's browser is on, which is where typed text goes. */
  page: string | undefined;
  /** The last call with consequences that this engine let through, and when each of its repeats in a row came. */
  lastAct: { hash: number; times: number[] } | undefined;
  weighedBytes = EMPTY_SESSION_BYTES;
  /** Its memories no longer match the journal. */
  isStale = false;

  constructor(
    readonly key: string,
    readonly taint: Taint,
    readonly caller: Caller,
    readonly offered = new OfferedTools(),
  ) {
    this.id = taint.id;
    this.content = taint.content;
    this.secrets = taint.secrets;
    this.personal = taint.personal;
    this.requests = taint.requests;
    this.toolNames = taint.toolNames;
    this.destinations = taint.destinations;
    this.trails = taint.trails;
  }

  get bytes(): number {
    return EMPTY_SESSION_BYTES + this.taint.bytes + this.offered.bytes + this.caller.bytes;
  }
}

/** The sessions in memory. One that is pushed out loses nothing: it is read from the journal again. */
export class Sessions {
  /** Told of each session that is asked for, while a message is rehearsed. */
  onUse: ((session: Session) => void) | undefined;
  private readonly serverId: string;
  private readonly recent = new LRUCache<string, Session>({
    max: MAX_SESSIONS_IN_MEMORY,
    maxSize: MAX_BYTES_IN_MEMORY,
    sizeCalculation: (session) => session.weighedBytes,
    dispose: (session, _, reason) => {
      if (reason !== "delete") for (const memory of Object.values(session.content)) memory.unload();
    },
  });

  constructor(
    private readonly state: SharedState,
    server: string,
  ) {
    this.serverId = serverIdOf(state.store.hasher, server);
  }

  get(key: string): Session {
    const { state } = this;
    let session = this.recent.get(key);
    if (session === undefined || session.isStale || session.taint.epoch !== state.control.epochOf(session.id)) {
      const taint = state.taintOf(key);
      const caller = new Caller(state.journal, `${stemOf(taint.id, taint.epoch)}.calls-${this.serverId}`);
      session = new Session(key, taint, caller, session?.offered);
      this.recent.set(key, session);
    }
    this.onUse?.(session);
    return session;
  }

  /** Has each session read again from the journal when it is next needed. */
  forget(): void {
    for (const session of this.recent.values()) session.isStale = true;
  }

  /** Counts what a session has grown to, which may push out others. */
  weigh(session: Session): void {
    const bytes = Math.min(session.bytes, MAX_BYTES_IN_MEMORY);
    if (Math.abs(bytes - session.weighedBytes) < EMPTY_SESSION_BYTES) return;
    session.weighedBytes = bytes;
    this.recent.delete(session.key);
    this.recent.set(session.key, session);
  }
}
