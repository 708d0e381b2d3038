import { createCipheriv, createDecipheriv, createHash, createHmac, hash } from "node:crypto";

/** The letters in one block of a fingerprint. */
export const BLOCK = 8;
const NONCE_BYTES = 16;
const scratch = Buffer.alloc(256);

/**
 * Keyed hashes, so that the state holds no text and nobody outside can aim for a collision. The 32-bit ones are
 * built for speed, not secrecy: with the key, guessable text could be confirmed from them.
 */
export class Hasher {
  checksumSeed = 0;
  private seed0 = 0;
  private seed1 = 0;
  private seed2 = 0;
  private nonceKey = "";
  private sealingKey!: Buffer;

  constructor(private key: Buffer) {
    this.setKey(key);
  }

  hasKey(key: Buffer): boolean {
    return this.key.equals(key);
  }

  /** For when the home has a new key. Every hash that was made before is then void. */
  setKey(key: Buffer): void {
    this.key = key;
    const derived = createHash("sha512").update(key).digest();
    this.checksumSeed = derived.readUInt32LE(0);
    this.seed0 = derived.readInt32LE(4);
    this.seed1 = derived.readInt32LE(8);
    this.seed2 = derived.readInt32LE(12);
    this.nonceKey = derived.toString("hex", 16, 32);
    this.sealingKey = derived.subarray(32);
  }

  /** A name that gives nothing of `text` away, fit for a file or a log. */
  name(text: string): string {
    return createHmac("sha256", this.key).update(text).digest("hex").slice(0, 24);
  }

  /** Hashes `count` blocks of letters that start `stride` apart. */
  blocks(letters: Buffer, start: number, stride: number, count: number, into: Int32Array, at: number): void {
    const view = new DataView(letters.buffer, letters.byteOffset, letters.length);
    const { seed0, seed1, seed2 } = this;
    for (let index = 0, offset = start; index < count; index++, offset += stride) {
      let hash = Math.imul(view.getInt32(offset, true) ^ seed0, 0x9e3779b1);
      hash = Math.imul(((hash ^ (hash >>> 15)) + seed1) ^ view.getInt32(offset + 4, true), 0x85ebca6b);
      hash = Math.imul(hash ^ (hash >>> 13) ^ seed2, 0xc2b2ae35);
      into[at + index] = hash ^ (hash >>> 16);
    }
  }

  /** The hash of the block at every offset, which is how text is looked up whatever its alignment. */
  everyBlock(letters: Buffer): Int32Array {
    const count = Math.max(0, letters.length - BLOCK + 1);
    // Node's pool spares a short text an allocation outside the heap, which takes longer than its hashing.
    const { buffer, byteOffset } = Buffer.allocUnsafe(4 * count);
    const hashes = new Int32Array(buffer, byteOffset, count);
    this.blocks(letters, 0, 1, hashes.length, hashes, 0);
    return hashes;
  }

  /** Hashes a host, an address or a link, in any case. */
  bytes(bytes: Buffer, start: number, end: number): number {
    let hash = this.seed0;
    for (let at = start; at < end; at++) {
      hash = Math.imul(hash ^ (bytes[at] | 32), 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    hash = Math.imul(hash ^ this.seed1, 0x85ebca6b);
    return hash ^ (hash >>> 13);
  }

  text(text: string): number {
    // Most are short and ASCII, and copying those by hand is several times quicker than asking for a buffer.
    let size = 0;
    while (size < text.length && size < scratch.length && text.charCodeAt(size) < 128)
      scratch[size] = text.charCodeAt(size++);
    const bytes = size === text.length ? scratch : Buffer.from(text);
    return this.bytes(bytes, 0, size === text.length ? size : bytes.length);
  }

  /**
   * Encrypts the little that has to be read back. The journal guards it against change. The nonce follows from the
   * text, so that a message that is judged twice makes the same record.
   */
  seal(text: string): Buffer {
    const nonce = hash("sha256", this.nonceKey + text, "buffer").subarray(0, NONCE_BYTES);
    return Buffer.concat([nonce, createCipheriv("aes-256-ctr", this.sealingKey, nonce).update(text)]);
  }

  unseal(sealed: Buffer): string {
    const nonce = sealed.subarray(0, NONCE_BYTES);
    return createDecipheriv("aes-256-ctr", this.sealingKey, nonce).update(sealed.subarray(NONCE_BYTES)).toString();
  }
}
