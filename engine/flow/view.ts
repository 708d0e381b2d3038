import { FIRST_LETTER } from "../scan/alphabet.js";
import { type Scan, withScan } from "../scan/scan.js";
import type { Token } from "../scan/tape.js";
import type { Hasher } from "../state/hasher.js";
import type { Destination } from "./destinations.js";

/** The letters of a text of which nothing else is wanted. A pooled scan spares it the buffers of a new one. */
export function lettersIn(text: string): Buffer {
  return withScan(Buffer.from(JSON.stringify(text)), (scan) => Buffer.from(scan.lettersOf(0))) ?? Buffer.alloc(0);
}

const ROT13 = Uint8Array.from({ length: 256 }, (_, symbol) =>
  symbol >= FIRST_LETTER && symbol < FIRST_LETTER + 26 ? FIRST_LETTER + ((symbol - FIRST_LETTER + 13) % 26) : symbol,
);

function inRot13(letters: Buffer): Buffer {
  const rotated = Buffer.allocUnsafe(letters.length);
  for (let at = 0; at < rotated.length; at++) rotated[at] = ROT13[letters[at]];
  return rotated;
}

/** One reading of what a call sends: as it is written, or with some encodings undone. */
export class View {
  private hashed: Int32Array | undefined;
  /** For a view of the message itself: its first token, and the one after its last. */
  tokens: [Token, Token] = [0, 0];

  constructor(
    private readonly hasher: Hasher,
    readonly letters: Buffer,
    readonly encodings: readonly string[],
    /** The destination whose own URL or address this is, if it is not from the call's body. */
    readonly of: Destination | undefined,
    /** The decoded text and its scan. A view of the message itself has neither. */
    readonly decoded?: { text: string; scan: Scan },
  ) {}

  get hashes(): Int32Array {
    this.hashed ??= this.hasher.everyBlock(this.letters);
    return this.hashed;
  }

  covers(token: Token): boolean {
    return token >= this.tokens[0] && token < this.tokens[1];
  }

  /** This view, and the same letters backwards and in rot13. */
  withDisguises(): View[] {
    const backwards = Buffer.from(this.letters).reverse();
    const rotated = inRot13(this.letters);
    const as = (letters: Buffer, encoding: string) =>
      new View(this.hasher, letters, [...this.encodings, encoding], this.of);
    return [this, as(backwards, "reversed"), as(rotated, "rot13")];
  }
}
