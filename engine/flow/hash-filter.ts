/** Three of a word's bits, chosen by other parts of the hash than chose the word. */
function bitsOf(hash: number): number {
  const mixed = Math.imul(hash, 0x9e3779b1);
  return (1 << (mixed >>> 27)) | (1 << (mixed >>> 22)) | (1 << (mixed >>> 17));
}

/**
 * A Bloom filter with all of a hash's bits in one word. Nearly every look-up in a memory finds nothing, and this says
 * so with one read and no mispredicted branch, several times quicker than a full table.
 */
export class HashFilter {
  /** `words` is empty of bits, and its length is a power of two. Three hashes to a word let 3% of others by. */
  constructor(readonly words: Int32Array) {}

  add(hash: number): void {
    this.words[hash & (this.words.length - 1)] |= bitsOf(hash);
  }

  /** Never false for a hash that was added. */
  mayHold(hash: number): boolean {
    return (bitsOf(hash) & ~this.words[hash & (this.words.length - 1)]) === 0;
  }
}
