// Masks what has no secret's shape: the secrets that a session tracks, and those in disguise. This takes too long to
// do before a verdict, so it is done to the excerpt when that is written, and only where there is cause.

import type { SecretMemory } from "../flow/secret-memory.js";
import { View } from "../flow/view.js";
import type { Finding } from "../rules/rule.js";
import { Decoder } from "../scan/decode.js";
import { applyEdits, type Edit } from "../scan/edits.js";
import { Scan, withScan } from "../scan/scan.js";
import { KEY, NUMBER, STRING, type Token } from "../scan/tape.js";
import { secretsIn } from "../secrets/find.js";
import { MASK, maskByWord } from "../secrets/mask.js";
import { personalDataIn } from "../secrets/personal.js";
import { BLOCK, type Hasher } from "../state/hasher.js";
import { cutFurther, type Excerpt, maskToken } from "./excerpt.js";
import type { Decision } from "./format.js";

const SECRET_RULE = /^(?:flow\.(?:secret|personal)|secret\.outbound)$/;
const WORD = /[^\s"'`]{8,}/g;
const PLAIN_KEY = /^_?[a-z]{1,12}(?:[A-Z_-][a-z]{1,12}){0,2}$/;
/** The cut may leave too little of a secret to know it by. So many letters go with it: as it is, and once encoded. */
const [LAST_LETTERS, LAST_ENCODED_LETTERS] = [20, 160];

/** Whether the findings leave no telling which of a message's values hold a secret. */
export const hidesSecret = (findings: readonly Finding[]): boolean => findings.some(isOfHiddenSecret);

function isOfHiddenSecret({ rule, reason, evidence, edits }: Finding): boolean {
  if (SECRET_RULE.test(rule.id)) return Boolean(evidence?.flow?.encodings.length) || /disguise|cut in two/.test(reason);
  if (rule.id === "policy.pattern") return rule.action === "block" && edits === undefined;
  return rule.id === "scan.incomplete" || rule.id === "engine.failure";
}

/** The JSON with each string, key and number for which `change` gives a text replaced by that. */
function rewritten(scan: Scan, change: (text: string, token: Token) => string): Buffer {
  const { tape } = scan;
  const edits: Edit[] = [];
  for (let token = 0; token < tape.count; token++) {
    const kind = tape.kind(token);
    if (kind !== STRING && kind !== KEY && kind !== NUMBER) continue;
    const text = kind === NUMBER ? tape.source(token) : tape.text(token);
    const changed = change(text, token);
    // Keys must stay apart.
    if (changed !== text) edits.push(maskToken(tape, token, kind === KEY ? `${changed} ${token}` : changed));
  }
  return applyEdits(tape.bytes, edits);
}

/** Only a message's shape, and the values that its entry shows anyway. */
function shapeOf(scan: Scan, { id, method, tool, target }: Decision): Buffer {
  const shown = ["2.0", id, method, tool, target];
  const isShown = (text: string, token: Token): boolean =>
    scan.tape.kind(token) === KEY ? PLAIN_KEY.test(text) : shown.includes(text);
  return rewritten(scan, (text, token) => (isShown(text, token) ? text : MASK));
}

export class Censor {
  constructor(
    private readonly hasher: Hasher,
    /** Those of the session's memories that hold anything. */
    private readonly memories: SecretMemory[],
    /** Whether to undo encodings, which takes many times longer. */
    private readonly decodes: boolean,
    private readonly now: number,
  ) {}

  names(decision: Decision): void {
    for (const name of ["id", "method", "tool", "target"] as const) {
      const text = decision[name];
      if (text !== undefined && text !== "tools/call") decision[name] = this.text(text);
    }
    decision.files &&= decision.files.map((file) => this.text(file));
  }

  /** Gives nothing where masking has made two keys the same, so that the text cannot be read again. */
  body({ json, isCut }: Excerpt, decision: Decision, isHidden: boolean): Buffer | undefined {
    if (isHidden) return withScan(json, (scan) => shapeOf(scan, decision));
    const masked = withScan(json, (scan) => {
      if (!this.reveals(scan)) return json;
      const edited = rewritten(scan, (text) => this.text(text));
      // A secret may run from one value into the next.
      return withScan(edited, (again) => (this.reveals(again) ? shapeOf(again, decision) : edited));
    });
    return masked && isCut ? cutFurther(masked, this.decodes ? LAST_ENCODED_LETTERS : LAST_LETTERS) : masked;
  }

  private text(text: string): string {
    const reveals = (part: string): boolean =>
      part.length >= BLOCK && (withScan(Buffer.from(JSON.stringify(part)), (scan) => this.reveals(scan)) ?? true);
    return maskByWord(text, WORD, reveals);
  }

  private reveals(scan: Scan): boolean {
    if (this.isTracked(scan)) return true;
    if (!this.decodes) return false;
    const decoder = new Decoder();
    const decoded = decoder.decode(scan.text.plain.subarray(0, scan.text.plainLength)).map(({ text }) => text);
    if (decoder.incomplete || decoded.length === 0) return decoder.incomplete;
    const inner = Scan.ofValue(decoded);
    return secretsIn(inner).length + personalDataIn(inner, 0).length > 0 || this.isTracked(inner);
  }

  private isTracked(scan: Scan): boolean {
    if (this.memories.length === 0) return false;
    const view = new View(this.hasher, scan.lettersOf(0), [], undefined);
    const views = this.decodes ? view.withDisguises() : [view];
    return views.some(({ hashes }) => this.memories.some((memory) => memory.foundIn(hashes, this.now).size > 0));
  }
}
