/** Not at once: a change of V8's flags voids the code cache of Node's own modules, which start-up needs. */
const DELAY_MS = 200;

const NODE_20_FLAGS = [
  // Node 20 has no mid-tier compiler. Optimising sooner takes a third off a guard's first thousand verdicts,
  // and inlining less keeps the compiler from taking a core for it.
  "--interrupt-budget=2000",
  "--always-sparkplug",
  "--max-inlined-bytecode-size-cumulative=150",
  // Left alone, garbage grows to four times the live heap on a large machine, and the young heap by 30 MB.
  "--heap-growing-percent=40",
  "--semi-space-growth-factor=1",
].join(" ");

export function tuneRuntime(): void {
  if (!process.versions.v8.startsWith("11.")) return;
  setTimeout(() => process.getBuiltinModule("node:v8").setFlagsFromString(NODE_20_FLAGS), DELAY_MS).unref();
}
