import type { HttpContext } from "../../../protocol/schemas.js";
import { type Checker, newConn, type Verdict } from "../checker.js";
import { NO_BYTES } from "./bodies.js";
import { Endpoints } from "./endpoints.js";
import { forPost, type HeaderPairs } from "./headers.js";
import { type PathMatcher, parseTarget, readingsOf } from "./paths.js";
import type { SseEvent } from "./sse-splitter.js";

export interface Post {
  target: string;
  headers: HeaderPairs;
  body: Buffer;
}

export interface ExchangeRequest {
  /** The path and query. */
  target: string;
  /** With header names in lower case. */
  http: HttpContext;
  session?: string;
  /** Hands the app a post that needs no check, and discards the response. */
  postToApp(post: Post): void;
  /** For a proxy: where its client is to post, given the `endpoint` that the server announced. */
  relocate?(location: string): string;
  /** Sees each event of the response, once it has been dealt with. */
  onEvent?(event: SseEvent): void;
}

/** What to answer in the app's place. A body is JSON. */
export interface Refusal {
  status: number;
  body?: Buffer;
}

export type Admission = { refusal: Refusal } | { refusal?: undefined; forward?: Buffer };

const endpointsByEngine = new WeakMap<Checker, Endpoints<Exchange>>();

/** A stream and its posts may pass through different guards, but a post must not pick another policy's engine. */
function endpointsOf(checker: Checker): Endpoints<Exchange> {
  const engine = checker.engine ?? checker;
  const endpoints = endpointsByEngine.get(engine) ?? new Endpoints<Exchange>();
  endpointsByEngine.set(engine, endpoints);
  return endpoints;
}

/** Whether a request is on a guarded path, or goes to where a guarded stream takes its posts. */
export function isGuarded(checker: Checker, matches: PathMatcher, method: string, target: string): boolean {
  const endpoints = endpointsOf(checker);
  if (readingsOf(target).some((reading) => matches(reading) || endpoints.hasPath(reading))) return true;
  return method === "POST" && endpoints.streamAt(target) !== undefined;
}

/** One HTTP request and its response, whatever kind of server carries them. */
export class Exchange {
  requestBody = NO_BYTES;
  /** The response broke off, so what is left of it is no message. */
  isCutOff = false;
  conn: string;
  /** For a post of the older HTTP+SSE transport, the exchange whose stream carries the answers. */
  readonly stream: Exchange | undefined;
  private endpoint: { target: string; send(message: Buffer): void; forget(): void } | undefined;
  private http: HttpContext;
  private closed = false;

  constructor(
    private readonly checker: Checker,
    readonly request: ExchangeRequest,
  ) {
    this.stream = request.http.method === "POST" ? endpointsOf(checker).streamAt(request.target) : undefined;
    this.conn = this.stream?.conn ?? newConn();
    this.http = request.http;
  }

  async admit(body: Buffer, onHeld?: () => void): Promise<Admission> {
    this.requestBody = body;
    const { conn, http } = this;
    const { session } = this.request;
    const { verdict, status, reply, forward } = await (body.length > 0
      ? this.checker.check({ conn, session, http, from: "client" }, body, onHeld)
      : this.checker.open({ conn, session, http }));
    if (forward || (verdict === "allow" && !reply)) return { forward };
    if (reply && status === undefined && this.stream?.endpoint) {
      this.stream.endpoint.send(reply);
      return { refusal: { status: 202 } };
    }
    return { refusal: { status: status ?? (reply ? 200 : 202), body: reply } };
  }

  /** Some clients then read the response as events whatever its type. */
  asksForStream(): boolean {
    const { method, headers } = this.http;
    return method === "GET" && headers.some(([name, value]) => name === "accept" && /text\/event-stream/i.test(value));
  }

  /** Notes the `Mcp-Session-Id` that the response sets. */
  assignSessionId(sessionId: string | undefined): void {
    if (sessionId) this.http = { ...this.http, sessionId };
  }

  /** Checks a message of the response, and answers the app if it is a refused request. */
  async checkOutput(message: Buffer, isLast: boolean): Promise<Verdict> {
    const { session } = this.request;
    // A message that was still on its way when the client left must not leave the connection open in the engine.
    const last = (!this.stream && (isLast || this.closed)) || undefined;
    this.closed ||= isLast;
    const verdict = await this.checker.check(
      { conn: this.conn, session, http: this.http, from: "server", last },
      message,
    );
    if (verdict.reply) this.postAsClient(verdict.reply);
    return verdict;
  }

  postAsClient(body: Buffer): void {
    const headers = forPost(this.http.headers, this.http.sessionId, body);
    this.request.postToApp({ target: this.endpoint?.target ?? this.request.target, headers, body });
  }

  /** Whether this is a stream of the older transport that is still open. */
  get takesPosts(): boolean {
    return this.endpoint !== undefined;
  }

  /** Takes the posts to `location` into this connection. `send` puts a message on this exchange's stream. */
  announce(location: string, send: (message: Buffer) => void): void {
    const url = URL.parse(location, parseTarget(this.request.target)?.href);
    if (!url || this.closed) return;
    this.endpoint?.forget();
    this.endpoint = { target: url.pathname + url.search, send, forget: endpointsOf(this.checker).add(url, this) };
  }

  close(): void {
    this.endpoint?.forget();
    this.endpoint = undefined;
    if (!this.closed && !this.stream) this.checker.close(this.conn);
    this.closed = true;
  }
}
