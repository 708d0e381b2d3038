export const PROTOCOL_VERSION = 1;
export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
export const MAX_ENVELOPE_BYTES = 1024 * 1024;
/** A message over this size is joined and judged in turns, between which other connections are served. */
export const LARGE_BYTES = 2 * 1024 * 1024;
export const MAX_DEPTH = 128;
