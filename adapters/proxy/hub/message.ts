import { readMessages } from "../../../engine/mcp/message.js";
import { applyEdits, type Edit } from "../../../engine/scan/edits.js";
import { Scan } from "../../../engine/scan/scan.js";
import { firstByte } from "../../../engine/scan/skim.js";
import { Outline } from "./outline.js";

export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const META = "io.modelcontextprotocol/";
/** What MCP 2026-07-28 wants in every result, and in one that could be cached. */
export const COMPLETE = { resultType: "complete" };
export const UNCACHED = { ...COMPLETE, ttlMs: 0, cacheScope: "private" };

const NEWLINE = Buffer.from("\n");

export const asLine = (bytes: Buffer): Buffer => (bytes.at(-1) === 10 ? bytes : Buffer.concat([bytes, NEWLINE]));

/** One JSON-RPC message, read only as far as routing needs. */
export class Message {
  readonly envelope: Outline;
  /** As it was written. Undefined for a notification, and for `null`. */
  readonly id: string | undefined;
  readonly method: string | undefined;

  constructor(readonly line: Buffer) {
    this.envelope = new Outline(line);
    this.id = this.envelope.id("id");
    this.method = this.envelope.text("method");
  }

  /** Its params or its result. */
  get body(): Outline {
    return this.envelope.child(this.method === undefined ? "result" : "params");
  }

  get meta(): Outline {
    return this.body.child("_meta");
  }

  /** For a response: what went wrong, if anything did. */
  get failure(): string | undefined {
    return this.envelope.child("error").text("message");
  }

  get isAmbiguous(): boolean {
    if (this.envelope.isAmbiguous) return true;
    if (this.method === undefined) return this.envelope.has("method");
    return this.body.isAmbiguous || this.meta.isAmbiguous;
  }

  edited(edits: Edit[]): Buffer {
    const { line } = this;
    if (edits.length === 0) return asLine(line);
    // The line's end is an edit too, which spares a second copy.
    const ending = { start: line.length - (line.at(-1) === 10 ? 1 : 0), end: line.length, json: "\n" };
    return applyEdits(line, [...edits, ending]);
  }
}

export const isBatch = (line: Buffer): boolean => firstByte(line) === 91;

/** The messages of a line by the engine's strict reading. Undefined if the engine could not read it. */
export function strictlyRead(line: Buffer): Buffer[] | undefined {
  const { fault, hasInnerCr, tape } = Scan.of(line);
  const messages = fault || hasInnerCr ? undefined : readMessages(tape);
  if (!Array.isArray(messages)) return undefined;
  return messages.map(({ token }) => line.subarray(tape.start(token), tape.end(token)));
}

/** In these, `id`, `params` and `result` are JSON text, so that big integers stay exact. */
export const requestLine = (id: string, method: string, params: string): Buffer =>
  Buffer.from(`{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}\n`);

export const notificationLine = (method: string, params = "{}"): Buffer =>
  Buffer.from(`{"jsonrpc":"2.0","method":"${method}","params":${params}}\n`);

export const cancellationLine = (id: string): Buffer =>
  notificationLine("notifications/cancelled", `{"requestId":${id}}`);

export const resultLine = (id: string, result: string): Buffer =>
  Buffer.from(`{"jsonrpc":"2.0","id":${id},"result":${result}}\n`);

export function errorLine(id: string, code: number, reason: string, more?: object): Buffer {
  const error = { code, message: `mcpwatch: ${reason}`, data: { guard: "mcpwatch", ...more } };
  return Buffer.from(`{"jsonrpc":"2.0","id":${id},"error":${JSON.stringify(error)}}\n`);
}
