import { IncomingMessage, type Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { Duplex } from "node:stream";
import { joinInTurns } from "../../../protocol/joining.js";
import { MAX_MESSAGE_BYTES } from "../../../protocol/limits.js";
import { bytesOfParsed, NO_BYTES, parsedLike } from "./bodies.js";
import type { Post } from "./exchange.js";
import type { HeaderPairs } from "./headers.js";

/** A request, with what Express and body parsers add to it. */
export interface NodeRequest extends IncomingMessage {
  originalUrl?: string;
  ip?: string;
  body?: unknown;
}

export interface RequestBody {
  bytes: Buffer;
  /** A parser has already unpacked and decoded it. */
  decoded: boolean;
  replace(bytes: Buffer): void;
}

/** Express's `ip` follows its "trust proxy" setting. */
export const peerOf = (request: NodeRequest): string | undefined => request.ip ?? request.socket.remoteAddress;

/** From `rawHeaders`, because `headers` hides a second `Host` or `Authorization`. */
export function headersOf({ rawHeaders }: IncomingMessage): HeaderPairs {
  const pairs: HeaderPairs = [];
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const name = rawHeaders[at].toLowerCase();
    pairs.push([name === ":authority" ? "host" : name, rawHeaders[at + 1]]);
  }
  return pairs;
}

/** Sets or removes a header in both places, since frameworks read either. */
export function setRequestHeader(request: IncomingMessage, name: string, value?: string): void {
  const { headers, rawHeaders } = request;
  delete headers[name];
  for (let at = rawHeaders.length - 2; at >= 0; at -= 2) {
    if (rawHeaders[at].toLowerCase() === name) rawHeaders.splice(at, 2);
  }
  if (value === undefined) return;
  headers[name] = value;
  rawHeaders.push(name, value);
}

/** The body as the app will get it: from a parser that ran earlier, or from the stream, which stays readable. */
export async function bodyOf(request: NodeRequest): Promise<RequestBody> {
  const { headers } = request;
  const declared =
    request.httpVersionMajor > 1 || "transfer-encoding" in headers || Number(headers["content-length"]) > 0;
  if (declared && (request.readableDidRead || request.readableEnded)) {
    const replace = (bytes: Buffer) => {
      request.body = parsedLike(request.body, bytes);
    };
    return { bytes: bytesOfParsed(request.body), decoded: true, replace };
  }
  const replace = (bytes: Buffer) => {
    takeBuffered(request);
    request.unshift(bytes);
    setRequestHeader(request, "transfer-encoding");
    setRequestHeader(request, "content-length", String(bytes.length));
  };
  return { bytes: declared ? await peek(request) : NO_BYTES, decoded: false, replace };
}

/**
 * Collects what the HTTP parser pushes into the request, up to the limit, and then lets it in.
 * Reading the stream would end it, and the app would find nothing there.
 */
function peek(request: IncomingMessage): Buffer | Promise<Buffer> {
  const early = takeBuffered(request);
  // Serverless hosts call a request complete before they have pushed its body.
  const isOnDemand = request.complete && early.length < Number(request.headers["content-length"]);
  if (request.complete && !isOnDemand) {
    if (early.length > 0) request.unshift(early);
    return early;
  }
  return new Promise((resolve) => {
    const { push } = request;
    const parts = early.length > 0 ? [early] : [];
    let size = early.length;
    request.push = (chunk: Buffer | null) => {
      if (chunk) {
        parts.push(chunk);
        size += chunk.length;
        if (size <= MAX_MESSAGE_BYTES) return true;
      }
      request.push = push;
      for (const part of parts) request.push(part);
      if (!chunk) request.push(null);
      resolve(joinInTurns(parts));
      return false;
    };
    // HTTP/2 too pushes nothing until it is asked.
    if (isOnDemand || request.httpVersionMajor > 1) request.read(0);
  });
}

function takeBuffered(request: IncomingMessage): Buffer {
  if (request.readableLength === 0) return NO_BYTES;
  // The bytes go back in. Hono's server, which the SDKs use, and `new Request` refuse a stream that was read.
  Object.defineProperty(request, "readableDidRead", { value: false, configurable: true });
  return Buffer.from(request.read(), request.readableEncoding ?? undefined);
}

/** Gives the server that received `original` a post from the same peer, in memory. `prepare` sees it first. */
export function postToServer(
  original: IncomingMessage,
  { target, headers, body }: Post,
  prepare: (request: IncomingMessage, response: ServerResponse) => void,
): void {
  const { server, remoteAddress, encrypted } = original.socket as Socket & { server?: Server; encrypted?: boolean };
  const sink = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const socket = Object.assign(sink, { server, remoteAddress, encrypted }) as unknown as Socket;
  const version = { httpVersion: "1.1", httpVersionMajor: 1, httpVersionMinor: 1 };
  const request = Object.assign(new IncomingMessage(socket), version, { method: "POST", url: target, complete: true });
  for (const [name, value] of headers) setRequestHeader(request, name, value);
  request.push(body);
  request.push(null);
  const response = new ServerResponse(request);
  response.assignSocket(socket);
  response.on("finish", () => socket.destroy());
  prepare(request, response);
  server?.emit("request", request, response);
}
