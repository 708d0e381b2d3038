/** The start of the character that an offset is in. */
export function charStart(text: Buffer, offset: number): number {
  let at = offset;
  while (at > 0 && text[at] >> 6 === 2) at--;
  return at;
}

export function writeUtf8(bytes: Uint8Array, start: number, codePoint: number): number {
  let at = start;
  if (codePoint < 0x800) {
    bytes[at++] = 0xc0 | (codePoint >> 6);
  } else {
    if (codePoint < 0x10000) {
      bytes[at++] = 0xe0 | (codePoint >> 12);
    } else {
      bytes[at++] = 0xf0 | (codePoint >> 18);
      bytes[at++] = 128 | ((codePoint >> 12) & 63);
    }
    bytes[at++] = 128 | ((codePoint >> 6) & 63);
  }
  bytes[at] = 128 | (codePoint & 63);
  return at + 1;
}
