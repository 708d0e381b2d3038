import { LRUCache } from "lru-cache";
import { MAX_ENVELOPE_BYTES } from "../../protocol/limits.js";
import {
  type Control,
  controlSchema,
  type Direction,
  type EnvelopeHead,
  envelopeHeadSchema,
} from "../../protocol/schemas.js";
import { parseJson } from "../json.js";
import { firstByte, idAt, skimKeys } from "../scan/skim.js";

/** `id` is as it was written. */
export type Line =
  | { form: "message"; id: string | undefined; head: EnvelopeHead; message: Buffer; isBare: boolean }
  | { form: "control"; id: string | undefined; control: Control }
  | { form: "overlong"; id: string }
  | { form: "error"; id: string | undefined; error: string };

const BARE_HEAD: EnvelopeHead = {};
const NEITHER = "The line is not a JSON-RPC message, an envelope or a control line.";
const MESSAGE_KEY = Buffer.from(',"message":');
/** How adapters start an envelope. The rest of it seldom changes, so it is parsed once and kept. */
const USUAL_START = /^\{"id":(0|[1-9]\d{0,14})(?:,"conn":"([\w.:-]*)")?(?=,|$)/;
/** How they end its head. Without that, the lines of an HTTP exchange share one entry even if no other does. */
const USUAL_END = /,"from":"(client|server)"(,"last":true)?$/;
const LONGEST_END = ',"from":"server","last":true'.length;
const LONGEST_KEPT = 8192;
const keptHeads = new LRUCache<string, EnvelopeHead>({ max: 256 });

function describeIssue({
  issues: [issue],
}: {
  issues: { path: PropertyKey[]; code: string; keys?: string[] }[];
}): string {
  return issue.keys
    ? `The line has an unknown member, "${issue.keys[0].slice(0, 40)}".`
    : `The line's "${issue.path.join(".")}" is missing or has a bad value.`;
}

/** What stands between `"message":` and the envelope's closing brace. */
function messageOf(line: Buffer, start: number): Buffer {
  let end = line.length;
  while (end > start && line[end - 1] <= 32) end--;
  return line.subarray(start, line[end - 1] === 125 ? end - 1 : end);
}

/** Text before the first `,"message":` is JSON once it is closed only if that key is the envelope's own. */
function parseUsualLine(line: Buffer): Line | undefined {
  const keyAt = line[2] === 105 ? line.indexOf(MESSAGE_KEY) : -1;
  const text = keyAt < 0 || keyAt > LONGEST_KEPT ? "" : line.toString("utf8", 0, keyAt);
  const start = USUAL_START.exec(text);
  if (start === null) return undefined;
  const end = USUAL_END.exec(text.slice(-LONGEST_END));
  const rest = text.slice(start[0].length, end ? -end[0].length : undefined);
  let kept = keptHeads.get(rest);
  if (kept === undefined) {
    kept = envelopeHeadSchema.safeParse(parseJson(`{"id":0${rest}}`)).data;
    if (kept === undefined) return undefined;
    keptHeads.set(rest, kept);
  }
  const head = {
    conn: kept.conn ?? start[2],
    from: (end?.[1] as Direction | undefined) ?? kept.from,
    session: kept.session,
    http: kept.http,
    last: end?.[2] ? true : kept.last,
  };
  return { form: "message", id: start[1], head, message: messageOf(line, keyAt + MESSAGE_KEY.length), isBare: false };
}

export function parseLine(line: Buffer): Line {
  const usual = parseUsualLine(line);
  if (usual) return usual;

  let form = firstByte(line) === 91 ? "bare" : "";
  let id: string | undefined;
  let keyAt = 0;
  let messageAt = 0;
  skimKeys(line.subarray(0, form ? 0 : MAX_ENVELOPE_BYTES), 1, (start, end, valueAt) => {
    const key = end - start > 10 ? "" : line.toString("latin1", start + 1, end - 1);
    if (key === "id") id = idAt(line, valueAt);
    else if (key === "op") form = "control";
    else if (key === "message") [form, keyAt, messageAt] = ["envelope", start, valueAt];
    else if (/^(?:jsonrpc|method|params|result|error)$/i.test(key)) form = "bare";
    return form === "bare" || form === "envelope";
  });
  if (form === "bare") return { form: "message", id: undefined, head: BARE_HEAD, message: line, isBare: true };
  if (form !== "envelope" && id !== undefined && line.length > MAX_ENVELOPE_BYTES) return { form: "overlong", id };
  if (form === "") return { form: "error", id, error: NEITHER };

  const text =
    form === "control"
      ? line.toString("utf8", 0, MAX_ENVELOPE_BYTES)
      : `${line.toString("utf8", 0, keyAt).trimEnd().replace(/,$/, "")}}`;
  const value = parseJson(text);
  if (value === undefined) return { form: "error", id, error: "The line is not valid JSON." };
  if (form === "control") {
    const { data, error } = controlSchema.safeParse(value);
    return data ? { form: "control", id, control: data } : { form: "error", id, error: describeIssue(error) };
  }
  const { data, error } = envelopeHeadSchema.safeParse(value);
  if (!data) return { form: "error", id, error: describeIssue(error) };
  return { form: "message", id, head: data, message: messageOf(line, messageAt), isBare: false };
}
