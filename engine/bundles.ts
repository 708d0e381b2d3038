import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Script } from "node:vm";

export const codeCacheOf = (bundle: string): string => bundle.replace(/\.cjs$/, ".cache");

/**
 * Runs a CommonJS bundle with the code cache that the build made for it, which halves the time that takes.
 * V8 ignores a cache from another version of Node.
 */
export function loadBundle(filename: string): unknown {
  const cache = codeCacheOf(filename);
  const source = `(function (exports, require, module, __filename) {${readFileSync(filename, "utf8")}\n})`;
  const script = new Script(source, { filename, cachedData: existsSync(cache) ? readFileSync(cache) : undefined });
  const module = { exports: {} };
  script.runInThisContext()(module.exports, createRequire(filename), module, filename);
  return module.exports;
}
