import type { Engine } from "../../../engine/engine.js";
import { parseJson } from "../../../engine/json.js";
import { idKey } from "../../../engine/mcp/message.js";
import { salvage } from "../../../engine/mcp/salvage.js";
import type { Exchange } from "../../node/http/exchange.js";
import type { SseEvent } from "../../node/http/sse-splitter.js";
import { valueOfHeader } from "./headers.js";

const CANCELLATION = Buffer.from("notifications/cancelled");
const LONGEST_CANCELLATION = 16 * 1024;
const EVENT_IDS_KEPT = 64;
const LONGEST_EVENT_ID = 1024;
const MAX_OPEN_QUESTIONS = 1000;
const MAX_PARKED = 1000;
/** Half the default time-out, so that a call whose client never comes back is not taken for a failure of the server. */
const PARKED_MS = 30_000;

/** What the proxy knows of one of the engine's connections: a post with its answer, or a stream. */
export class Connection {
  /** The ids of its last events, by which a client resumes it. */
  readonly eventIds: string[] = [];
  /** The ids of the server's requests that the client has still to answer. */
  readonly questions = new Set<string>();
  /** The engine's messages that came while no client was there. */
  readonly undelivered: Buffer[] = [];
  /** Takes the engine's messages to the client. */
  deliver: ((message: Buffer) => void) | undefined;
  readonly sessionId: string | undefined;

  constructor(readonly opener: Exchange) {
    this.sessionId = sessionIdOf(opener);
  }
}

const sessionIdOf = ({ request }: Exchange): string | undefined =>
  valueOfHeader(request.http.headers, "mcp-session-id");

export const idsIn = (message: Buffer, kind: "requests" | "answers"): string[] =>
  salvage(message, false).members.flatMap(({ id, method }) =>
    id !== undefined && (method !== undefined) === (kind === "requests") ? [id] : [],
  );

/** The open connections. Streamable HTTP spreads one call over several exchanges, and this brings them together. */
export class Connections {
  private readonly open = new Map<string, Connection>();
  private readonly parked = new Map<Connection, NodeJS.Timeout>();
  private readonly asking = new Set<Connection>();

  constructor(private readonly engine: Engine) {}

  add(opener: Exchange): Connection {
    const connection = new Connection(opener);
    this.open.set(opener.conn, connection);
    this.listen(connection);
    return connection;
  }

  get(conn: string): Connection | undefined {
    return this.open.get(conn);
  }

  /** The connection of the request that a post cancels or answers, if it does. */
  concernedBy(post: Exchange, body: Buffer): Connection | undefined {
    const isCancellation = body.length < LONGEST_CANCELLATION && body.includes(CANCELLATION);
    const sessionId = isCancellation || this.asking.size > 0 ? sessionIdOf(post) : undefined;
    if (sessionId === undefined || idsIn(body, "requests").length > 0) return undefined;
    const inSession = [...(isCancellation ? this.open.values() : this.asking)].filter(
      (each) => each.sessionId === sessionId,
    );
    if (!isCancellation) {
      const [id] = idsIn(body, "answers");
      return id === undefined ? undefined : inSession.find(({ questions }) => questions.delete(idKey(id)));
    }
    const { params } = (parseJson(body.toString()) ?? {}) as { params?: { requestId?: unknown } };
    const key = idKey(JSON.stringify(params?.requestId ?? null));
    return inSession.find(({ opener }) => idsIn(opener.requestBody, "requests").some((id) => idKey(id) === key));
  }

  noteEvent(connection: Connection, { id, data }: SseEvent): void {
    const { eventIds, questions, sessionId, opener } = connection;
    // With no call waiting, nothing can time out or be resumed.
    if (this.engine.countWaiting(opener.conn) === 0) return;
    if (id && id.length <= LONGEST_EVENT_ID && eventIds.push(id) > EVENT_IDS_KEPT) eventIds.shift();
    if (sessionId === undefined || questions.size >= MAX_OPEN_QUESTIONS) return;
    for (const asked of idsIn(data, "requests")) questions.add(idKey(asked));
    if (questions.size > 0) this.asking.add(connection);
  }

  /** Its stream has ended with no failure. If the client can resume it, its calls are remembered for a while. */
  release(connection: Connection): void {
    const { opener, eventIds } = connection;
    connection.deliver = undefined;
    const canResume = eventIds.length > 0 && !opener.takesPosts && this.engine.countWaiting(opener.conn) > 0;
    if (!canResume || this.parked.size >= MAX_PARKED) return void this.close(connection);
    const ms = Math.min(PARKED_MS, 500 * this.engine.settings.callTimeoutSeconds || PARKED_MS);
    this.parked.set(connection, setTimeout(() => this.close(connection), ms).unref());
  }

  /** The connection that a GET with `Last-Event-ID` takes up again. */
  resume(get: Exchange): Connection | undefined {
    const eventId = this.parked.size > 0 ? valueOfHeader(get.request.http.headers, "last-event-id") : undefined;
    if (eventId === undefined) return undefined;
    const connection = [...this.parked.keys()].find(
      ({ sessionId, eventIds }) => sessionId === sessionIdOf(get) && eventIds.includes(eventId),
    );
    if (connection) this.unpark(connection);
    return connection;
  }

  /** Given why the server is gone, returns an error for each request that still waits. */
  close(connection: Connection, reason?: string): Buffer[] {
    this.unpark(connection);
    this.asking.delete(connection);
    this.open.delete(connection.opener.conn);
    return this.engine.closeConnection(connection.opener.conn, reason);
  }

  /** Fails what waits on a stream of the older transport, which stays open for more. */
  reset(stream: Connection, reason: string): Buffer[] {
    const { conn, request } = stream.opener;
    const errors = this.engine.closeConnection(conn, reason);
    this.engine.submitRequest({ conn, http: request.http }, () => {});
    this.listen(stream);
    return errors;
  }

  private listen(connection: Connection): void {
    this.engine.listen(connection.opener.conn, (to, message) => {
      if (to === "server") connection.opener.postAsClient(message);
      else if (connection.deliver) connection.deliver(message);
      else connection.undelivered.push(message);
    });
  }

  private unpark(connection: Connection): void {
    clearTimeout(this.parked.get(connection));
    this.parked.delete(connection);
  }
}
