// Runs a built command, and saves its keyword automaton and what V8 compiled on the way, for its libraries too.
// Usage: code-cache.ts COMMAND [ARGUMENT…]
import { writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { resolve } from "node:path";
import vm from "node:vm";
import { loadCommand } from "../cli/load-command.js";
import { codeCacheOf } from "../engine/bundles.js";

const [name, ...args] = process.argv.slice(2);
vm.Script = class extends vm.Script {
  constructor(source: string, options: vm.ScriptOptions & { filename: string }) {
    super(source, options);
    process.on("exit", () => writeFileSync(codeCacheOf(options.filename), this.createCachedData()));
  }
} as typeof vm.Script;
syncBuiltinESMExports();
// A command later changes V8's flags, after which its cache would be refused. Here no timer may do so.
process.getBuiltinModule("node:v8").setFlagsFromString = () => {};

const command = loadCommand(resolve("dist/bin"), name);
if (command.savedKeywords) writeFileSync(`dist/bin/${name}.keywords`, command.savedKeywords());
await command.main(args);
// The others end with their input.
if (name === "http") process.exit(0);
