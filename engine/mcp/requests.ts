import { LRUCache } from "lru-cache";
import type { Direction } from "../../protocol/schemas.js";
import type { Reading } from "../flow/reading.js";
import type { Client } from "./http.js";
import { idKey } from "./message.js";

const MAX_CONNECTIONS = 10_000;
const MAX_REQUESTS = 20_000;

/** A request that was passed on and has no answer yet. */
export interface Request {
  /** As it was written. */
  id: string;
  /** These two are masked, for the audit. */
  method: string;
  tool: string | undefined;
  /** Its entry in the audit. */
  event: string | undefined;
  isModern: boolean;
  /** It asks for a list without a cursor. */
  isFirstPage: boolean;
  session: string;
  client: Client;
  /** How its answer is to be remembered. The server's own requests have none. */
  reading: Reading | undefined;
  /** Its sender no longer waits, though an answer may still come. */
  isCancelled: boolean;
  /** Its sender has had an error from us in place of an answer. */
  isTimedOut: boolean;
  /** For a call that can time out: when it or its progress was last heard, and the token of that progress. */
  heardAt: number | undefined;
  progressToken: string | undefined;
}

/** Takes a message of the engine's own to one side of a connection. */
export interface Listener {
  (to: Direction, message: Buffer): void;
  /** Whether the proxy has stopped reading a side for now, so that its answer or cancellation may be waiting. */
  isUnread?(side: Direction): boolean;
}

interface Connection extends Record<Direction, Map<string, Request>> {
  /** It began with a GET, as one of the older HTTP+SSE transport does. */
  isStream: boolean;
}

export const otherSide = (side: Direction): Direction => (side === "client" ? "server" : "client");

const SERVER_METHODS =
  /^(?:sampling\/createMessage|elicitation\/create|roots\/list|notifications\/(?:message|progress|(?:tools|prompts|resources)\/list_changed|resources\/updated|elicitation\/complete|tasks(?:\/status)?|subscriptions\/acknowledged))$/;

/** The open requests of each connection. Both sides number their own, so each direction has its own table. */
export class Requests {
  private count = 0;
  private readonly connections = new LRUCache<string, Connection>({
    // With `max`, closing the last connection would clear a slot for each that there could be.
    maxSize: MAX_CONNECTIONS,
    sizeCalculation: () => 1,
    dispose: ({ client, server }) => {
      this.count -= client.size + server.size;
    },
  });

  constructor(private readonly listeners: ReadonlyMap<string, Listener>) {}

  hasListener(conn: string): boolean {
    return this.listeners.has(conn);
  }

  listened(): Iterable<string> {
    return this.listeners.keys();
  }

  tell(conn: string | undefined, to: Direction, message: string): void {
    this.listeners.get(conn ?? "")?.(to, Buffer.from(message));
  }

  isUnread(conn: string | undefined, side: Direction): boolean {
    return this.listeners.get(conn ?? "")?.isUnread?.(side) ?? false;
  }

  open(conn: string): Connection {
    let connection = this.connections.get(conn);
    if (connection === undefined) {
      connection = { client: new Map(), server: new Map(), isStream: false };
      this.connections.set(conn, connection);
    }
    return connection;
  }

  isStream(conn: string): boolean {
    return this.connections.peek(conn)?.isStream ?? false;
  }

  add(conn: string, from: Direction, request: Request): void {
    const table = this.open(conn)[from];
    this.count -= table.size;
    table.set(idKey(request.id), request);
    this.count += table.size;
    if (this.count > MAX_REQUESTS) this.forgetOldest(table);
  }

  /** The request that `from` sent under this id. */
  find(conn: string, from: Direction, id: string): Request | undefined {
    return this.connections.get(conn)?.[from].get(idKey(id));
  }

  /** The request that an answer with this id belongs to, which is then no longer open. */
  settle(conn: string, from: Direction, id: string): Request | undefined {
    const table = this.connections.get(conn)?.[from];
    if (table === undefined) return undefined;
    const key = idKey(id);
    const request = table.get(key);
    if (request !== undefined) {
      table.delete(key);
      this.count--;
      return request;
    }
    // Clients accept " 1" or "0x1" as an answer to 1, so it is judged as one. The real answer may still follow.
    return id.startsWith('"') ? table.get(String(Number(JSON.parse(id)))) : table.get(`"${key}"`);
  }

  /** Who sent a message that came with no direction. */
  senderOf(conn: string, method: string | undefined, id: string | undefined): Direction {
    if (method !== undefined) return SERVER_METHODS.test(method) ? "server" : "client";
    // A server asks while it works on a call, so where both sides wait on one id, the client answers first.
    return id !== undefined && this.find(conn, "server", id) ? "client" : "server";
  }

  /** The requests on which one side of a connection still waits. */
  waiting(conn: string, side: Direction = "client"): Request[] {
    return [...(this.connections.peek(conn)?.[side].values() ?? [])].filter((request) => !request.isCancelled);
  }

  close(conn: string): void {
    this.connections.delete(conn);
  }

  /** An answer to a forgotten request is still scanned, as one that matches none. */
  private forgetOldest(table: Map<string, Request>): void {
    if (table.size < MAX_REQUESTS / 2) {
      this.connections.pop();
      return;
    }
    for (const key of [...table.keys()].slice(0, MAX_REQUESTS / 10)) table.delete(key);
    this.count -= MAX_REQUESTS / 10;
  }
}
