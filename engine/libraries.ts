import { createRequire } from "node:module";
import { loadBundle } from "./bundles.js";

/** The libraries that only an optional feature needs. Importing them would slow every start. */
interface Libraries {
  yaml: typeof import("yaml");
  re2js: typeof import("re2js");
  undici: typeof import("undici");
  ioredis: typeof import("ioredis");
  libsql: typeof import("libsql");
}

const loaded: Partial<Libraries> = {};

/** A bundled command has a bundle of each library beside it, but for the native SQLite. */
const isBundled = (name: keyof Libraries): boolean => import.meta.url.endsWith(".cjs") && name !== "libsql";

export function libraryPath(name: keyof Libraries): string {
  return createRequire(import.meta.url).resolve(isBundled(name) ? `./lib-${name}.cjs` : name);
}

/** Loads a library at its first use. */
export function library<Name extends keyof Libraries>(name: Name): Libraries[Name] {
  loaded[name] ??= isBundled(name) ? loadBundle(libraryPath(name)) : createRequire(import.meta.url)(name);
  return loaded[name] as Libraries[Name];
}
