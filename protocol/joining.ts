/** Copying this much into new memory takes about a millisecond. */
const SLICE_BYTES = 1536 * 1024;

/** Joins the parts of a message, and yields `pause` wherever other connections should have a turn. */
export function* joining<Pause>(parts: Uint8Array[], pause: Pause): Generator<Pause, Buffer> {
  if (parts.length === 1 && Buffer.isBuffer(parts[0])) return parts[0];
  const whole = Buffer.allocUnsafe(parts.reduce((size, { length }) => size + length, 0));
  let filled = 0;
  let pausedAt = 0;
  for (const part of parts) {
    if (filled - pausedAt > SLICE_BYTES) {
      pausedAt = filled;
      yield pause;
    }
    whole.set(part, filled);
    filled += part.length;
  }
  return whole;
}

/** A small message is joined at once. */
export function joinInTurns(parts: Uint8Array[]): Buffer | Promise<Buffer> {
  const steps = joining(parts, undefined);
  const go = (): Buffer | Promise<Buffer> => steps.next().value ?? new Promise(setImmediate).then(go);
  return go();
}
