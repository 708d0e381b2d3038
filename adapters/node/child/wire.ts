import { MAX_MESSAGE_BYTES } from "../../../protocol/limits.js";
import { ALLOW, type Context, type Verdict } from "../checker.js";

const LF = 10;
const TAB = 9;
const CLOSING_BRACE = 125;
const PLAIN_ALLOW = /^\{"id":(\d+),"verdict":"allow"\}\n$/;
const PLAIN_ALLOW_BYTES = 48;
const LONGEST_COPIED = 16 * 1024;
const VERDICTS: unknown[] = ["allow", "block", "throttle"];

/** The members of any answer. Which of them are there depends on the line that it answers. */
export interface Answer extends Partial<Verdict> {
  pending?: string;
  holdMs?: number;
  error?: string;
  protocol?: number;
  failOpen?: boolean;
  closed?: boolean;
}

/** A line, in the parts that are written for it. */
export type Line = (Buffer | string)[];

/** Splices the message's own bytes into an envelope. A large one is copied only if it has an LF to replace. */
export function messageLine(id: number, context: Context, message: Buffer): Line {
  const head = `{"id":${id},${JSON.stringify(context).slice(1, -1)},"message":`;
  const body = message.length > MAX_MESSAGE_BYTES ? message.subarray(0, MAX_MESSAGE_BYTES + 1) : message;
  if (body.length > LONGEST_COPIED && !body.includes(LF)) return [head, body, "}\n"];
  const start = Buffer.byteLength(head);
  const line = Buffer.allocUnsafe(start + body.length + 2);
  line.write(head);
  line.set(body, start);
  for (let at = body.indexOf(LF); at >= 0; at = body.indexOf(LF, at + 1)) line[start + at] = TAB;
  line[line.length - 2] = CLOSING_BRACE;
  line[line.length - 1] = LF;
  return [line];
}

export const controlLine = (id: number, op: string, members: object): Line => [
  `${JSON.stringify({ id, op, ...members })}\n`,
];

/** Reads an answer, leaving `reply` and `forward` as bytes. Throws on a line that is not a JSON object. */
export function readAnswer(line: Buffer): [id: unknown, answer: Answer] {
  // Nearly every answer is this one, and it needs no parser and no object of its own.
  const plain = line.length < PLAIN_ALLOW_BYTES && PLAIN_ALLOW.exec(line.toString("latin1"));
  if (plain) return [Number(plain[1]), ALLOW];

  let cut = line.length;
  let member: "reply" | "forward" | undefined;
  for (const name of ["reply", "forward"] as const) {
    const at = line.subarray(0, cut).indexOf(`,"${name}":`);
    if (at >= 0) [cut, member] = [at, name];
  }
  const {
    id,
    reply: _reply,
    forward: _forward,
    ...answer
  } = JSON.parse(line.toString("utf8", 0, cut) + (member ? "}" : ""));
  if (member) answer[member] = line.subarray(cut + `,"${member}":`.length, line.lastIndexOf(CLOSING_BRACE));
  return [id, answer];
}

export const isVerdict = (answer: Answer): boolean =>
  VERDICTS.includes(answer.verdict) && (answer.findings === undefined || Array.isArray(answer.findings));
