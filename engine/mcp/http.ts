import type { HttpContext } from "../../protocol/schemas.js";
import { LOCAL_SESSION } from "../state/sessions.js";

/** Marks an HTTP context as the home's own user's. It is a symbol, so no name, header or wire line can spell it. */
const IS_LOCAL = Symbol("local");

export function asLocal(context: HttpContext & { [IS_LOCAL]?: true }): HttpContext {
  context[IS_LOCAL] = true;
  return context;
}

/** The HTTP request that a message came in. */
export class HttpRequest {
  /** By lower-case name. Repeats are joined with commas, so a doubled header matches nothing. */
  readonly headers = new Map<string, string>();

  constructor(readonly context: HttpContext) {
    for (const [name, value] of context.headers) {
      const key = name.toLowerCase();
      const earlier = this.headers.get(key);
      this.headers.set(key, earlier === undefined ? value : `${earlier}, ${value}`);
    }
  }

  get credential(): string | undefined {
    const { headers } = this;
    // Servers read the scheme in any case, so its spelling must not make a new session.
    const authorization = headers
      .get("authorization")
      ?.trim()
      .replace(/^bearer\s+/i, "");
    return authorization || headers.get("x-api-key") || headers.get("api-key");
  }

  get sessionId(): string | undefined {
    return this.headers.get("mcp-session-id") || this.context.sessionId;
  }

  get isForm(): boolean {
    return /^\s*(?:application\/x-www-form-urlencoded|multipart\/)/i.test(this.headers.get("content-type") ?? "");
  }
}

/** Whose data a message is. The prefixes keep a user's name from passing for a peer or the local session. */
export function sessionKey(user: string | null | undefined, http: HttpRequest | undefined): string {
  if (user) return `user ${user}`;
  if (http === undefined || IS_LOCAL in http.context) return LOCAL_SESSION;
  const { credential, sessionId } = http;
  if (credential) return `credential ${credential}`;
  return sessionId ? `mcp ${sessionId}` : `peer ${http.context.peer ?? ""}`;
}

/** One of a session's clients, as far as they can be told apart. */
export interface Client {
  /** Several clients may have the same. */
  key: string;
  /** No two clients have the same, but one may have several. */
  owner: string;
}

export function clientOf(conn: string, http: HttpRequest | undefined): Client {
  const sessionId = http?.sessionId;
  return { key: sessionId || http?.credential || "", owner: sessionId || conn };
}
