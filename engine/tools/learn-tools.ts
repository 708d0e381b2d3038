import type { Client } from "../mcp/http.js";
import type { Output } from "../mcp/output.js";
import { STRING } from "../scan/tape.js";
import type { Listing } from "./listing.js";

/** What a page of a tool list teaches: each tool's class, its schema, and its name for other servers to know. */
export function learnTools(
  { guard, session, scan, root, now }: Output,
  listing: Listing,
  client: Client,
  isFirst: boolean,
): void {
  const { tape } = scan;
  guard.tools.learnList(tape, tape.member(root, "tools"));
  const tools = listing.definitions.map(({ name, token, poison }) => {
    const schema = tape.member(token, "inputSchema");
    return { name, poison, schema: schema < 0 ? undefined : tape.source(schema) };
  });
  const isLast = tape.kind(tape.member(root, "nextCursor")) !== STRING;
  session.offered.addPage({ tools, isFirst, isLast }, client);
  const names = tools.filter(({ poison }) => !poison).map(({ name }) => name);
  session.toolNames.learn(names, guard.serverName, now, now + guard.taintMs);
}
