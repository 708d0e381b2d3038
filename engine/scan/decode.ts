import { plainText } from "./alphabet.js";
import {
  candidates,
  decompressed,
  entitiesDecoded,
  mayBeEncoded,
  mayBePacked,
  percentDecoded,
  reversed,
  rot13,
} from "./codecs.js";
import { encodedRuns, readableText, stretchesWith } from "./encoded-runs.js";

export const MAX_DECODED_BYTES = 48 * 1024 * 1024;
export const MAX_LAYERS = 8;
/** Runs from this size up are also read backwards and in rot13. */
const DISGUISED_RUN = 24;

export interface Decoded {
  text: string;
  /** The layers that were undone, the outermost first. */
  encodings: string[];
  /** Only some of its run was readable, which is mostly chance. */
  isPartial: boolean;
}

const PERCENT = 37;
const ENTITY_START = Buffer.from("&#");

const isNew = (seen: Set<string>, text: string): boolean => seen.size < seen.add(text).size;

/** Undoes the encodings in a call's text, layer by layer, within one budget for the whole call. */
export class Decoder {
  /** Set when a limit stopped the work, so that some of the text went unread. */
  incomplete = false;
  private room = MAX_DECODED_BYTES;
  private readonly seenRuns = new Set<string>();
  private readonly seenTexts = new Set<string>();

  decode(text: Buffer): Decoded[] {
    const found: Decoded[] = [];
    try {
      this.peel(text, [], found);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.incomplete = true;
    }
    return found;
  }

  private peel(text: Buffer, layers: string[], found: Decoded[]): void {
    const escaped = stretchesWith(text, PERCENT);
    const unescaped = escaped && percentDecoded(escaped);
    if (escaped && unescaped && unescaped.length < escaped.length) {
      this.keep(unescaped.toString(), [...layers, "percent-encoding"], found);
      this.inflate(unescaped, false, [...layers, "percent-encoding"], found);
    }
    const entities = stretchesWith(text, ENTITY_START);
    if (entities) this.keep(entitiesDecoded(entities).toString(), [...layers, "HTML entities"], found);
    for (const run of encodedRuns(text)) {
      if (!mayBeEncoded(run) || !isNew(this.seenRuns, run)) continue;
      if (this.readRun(run, layers, found) || run.length < DISGUISED_RUN) continue;
      if (!this.readRun(reversed(run), [...layers, "reversed"], found)) {
        this.readRun(rot13(run), [...layers, "rot13"], found);
      }
    }
  }

  /** Says whether most of the run turned out to be text. */
  private readRun(run: string, layers: string[], found: Decoded[]): boolean {
    let explained = false;
    for (const { encoding, bytes, aligned } of candidates(run)) {
      const text = readableText(bytes);
      const isText = text !== undefined && Buffer.byteLength(text) > bytes.length * 0.8;
      if (text !== undefined) this.keep(text, [...layers, encoding], found, !isText);
      const isPacked =
        mayBePacked(bytes, aligned) && this.inflate(bytes, aligned && !isText, [...layers, encoding], found);
      if (isPacked || isText) explained = true;
    }
    return explained;
  }

  private inflate(bytes: Buffer, aligned: boolean, layers: string[], found: Decoded[]): boolean {
    const before = found.length;
    const budget = { room: () => this.room, spend: (size: number) => this.spend(size, []) };
    for (const output of decompressed(bytes, aligned, budget)) {
      const inner = [...layers, "compressed"];
      const text = readableText(output);
      this.spend(output.length - (text?.length ?? 0), inner);
      if (text !== undefined) this.keep(text, inner, found);
      if (text === undefined || text.length < output.length / 4) this.inflate(output, false, inner, found);
    }
    return found.length > before;
  }

  private keep(text: string, encodings: string[], found: Decoded[], isPartial = false): void {
    if (!isNew(this.seenTexts, text)) return;
    this.spend(text.length, encodings);
    found.push({ text, encodings, isPartial });
    this.peel(Buffer.from(plainText(text)), encodings, found);
  }

  private spend(size: number, layers: string[]): void {
    this.room -= size;
    if (this.room < 0 || layers.length > MAX_LAYERS) throw new RangeError("The decoding budget is spent.");
  }
}
