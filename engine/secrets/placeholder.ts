import { crc32 } from "node:zlib";
import { type Match, Pattern } from "../scan/pattern.js";
import { oncePerScan } from "../scan/searches.js";

export const PLACEHOLDER_PREFIX = "MCPWATCH_REDACTED_";

const check = (body: string): string => (crc32(body) & 0xffff).toString(16).padStart(4, "0");

/**
 * What stands in for a secret. It is one word, so URLs, shell lines and config files keep their shape. `tag` tells
 * secrets apart, and the check digits after it tell a real placeholder from a mention of one, with no state.
 */
export function placeholder(kind: string, tag: string): string {
  const body = `${PLACEHOLDER_PREFIX}${kind.toUpperCase().replaceAll("-", "_")}_${tag.slice(0, 6)}`;
  return body + check(body);
}

const PLACEHOLDER = new Pattern({
  keywords: [PLACEHOLDER_PREFIX],
  regex: /(MCPWATCH_REDACTED_[A-Z_]{1,30}_[\da-f]{6})([\da-f]{4})/g,
  before: PLACEHOLDER_PREFIX.length,
  after: 48,
});

export const placeholdersIn = oncePerScan((scan): Match[] =>
  PLACEHOLDER.matches(scan).filter(({ groups }) => check(groups[1]) === groups[2]),
);
