// Bundles the command and the library into dist/.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "rolldown";
import { POLICY_TEMPLATE } from "../cli/policy-template.js";
import { asEscapes } from "../cli/terminal.js";
import { buildPage } from "./build-page.js";

// Rolldown keeps a module's `const`s, which V8 then compiles into the scanner's loop. esbuild would make them `var`s.
const shared = { platform: "node", transform: { target: "node20" } } as const;

const GUARD_NAMES = ["start", "engine", "run", "http"];

/**
 * V8 loads a source that is all ASCII 2 ms sooner. The bundler escapes everything but the text of `String.raw`
 * templates, where an escape would change the value, so there it becomes a substitution.
 */
const asciiTemplates = {
  name: "ascii-templates",
  renderChunk: (code: string): string => code.replace(/(?<!\\)[\u0080-\uffff]+/g, (run) => `\${"${asEscapes(run)}"}`),
};

/** Each command is CommonJS with its dependencies inside: it starts sooner so, and the Python wheel can carry it. */
function buildCommand(input: string, name: string, banner?: string): Promise<unknown> {
  return build({
    ...shared,
    input,
    plugins: GUARD_NAMES.includes(name) ? [asciiTemplates] : [],
    output: { file: `dist/bin/${name}.cjs`, format: "cjs", banner, comments: false, charset: "ascii" },
  });
}

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  buildPage(),
  buildCommand("cli/main.ts", "mcpwatch", "#!/usr/bin/env node"),
  buildCommand("cli/report-thread.ts", "report-thread"),
  ...readdirSync("cli/commands").map((file) => buildCommand(`cli/commands/${file}`, file.replace(/\.ts$/, ""))),
  ...["yaml", "re2js", "undici", "ioredis"].map((name) => buildCommand(name, `lib-${name}`)),
  build({
    ...shared,
    input: { index: "index.ts", node: "adapters/node/index.ts", protocol: "protocol/schemas.ts" },
    external: /^(?![./]|[A-Za-z]:)(?!.*\.ts$)/,
    output: { dir: "dist", format: "esm", chunkFileNames: "shared/[name].js" },
  }),
]);
chmodSync("dist/bin/mcpwatch.cjs", 0o755);
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "scripts/tsconfig.types.json"], {
  stdio: "inherit",
});

const home = mkdtempSync(join(tmpdir(), "mcpwatch-build-"));
const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "read_file", arguments: { path: "a" } } };
const input = `${JSON.stringify(call)}\n`;
const servers = join(home, "servers.yaml");
writeFileSync(servers, JSON.stringify({ servers: { none: { command: process.execPath, args: ["-e", "0"] } } }));
// Most users have a policy, so the code that reads one belongs in the caches.
writeFileSync(join(home, "policy.yaml"), POLICY_TEMPLATE.replace(/^# (?=trusted|maxCalls)/gm, ""));
const GUARDS = [
  ["start", "--config", servers],
  ["engine"],
  ["run", "--", process.execPath, "-e", "process.stdin.pipe(process.stdout)"],
  ["http", "--listen", "0", "--upstream", "http://localhost/mcp"],
];
for (const command of GUARDS) {
  const args = ["--import", "tsx", "scripts/code-cache.ts", ...command];
  execFileSync(process.execPath, args, {
    input,
    stdio: "pipe",
    env: { SystemRoot: process.env.SystemRoot, MCPWATCH_HOME: home },
  });
}
rmSync(home, { recursive: true });
