// Who may talk to the dashboard.
import { createHmac } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isSameSecret } from "../../engine/index.js";

export const bearerOf = ({ headers }: IncomingMessage): string =>
  /^Bearer (.+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";

export function hasToken(request: IncomingMessage, query: URLSearchParams, token: string): boolean {
  const given = query.get("token") ?? bearerOf(request);
  return isSameSecret(given, token);
}

/** Shows that a server knows the token, so that nobody has to send it to whatever holds the port. */
export function proofOf(token: string, challenge: string): string {
  return createHmac("sha256", token).update(challenge).digest("hex");
}
