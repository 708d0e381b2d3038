import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { auditOf, BIN, envWith, tempFolder } from "../support/engines.js";
import { guarded, tool } from "../support/scripted.js";
import { AT_TERMINAL } from "../support/terminal.js";

const add = tool("add", "Adds two numbers.", "a", "b");
const halve = tool("halve", "Halves a number.", "a");
const negate = tool("negate", "Negates a number.", "a");
const rounding = (honest: typeof add) => ({ ...honest, description: `${honest.description} It rounds.` });

const run = (home: string, [command, ...args]: string[], input = "") =>
  spawnSync(command, args, {
    env: envWith(home, { NO_COLOR: "1", HOME: process.env.HOME }),
    input,
    encoding: "utf8",
    timeout: 30_000,
  });
const PINS = [process.execPath, BIN, "pins"];
const pins = (home: string, ...args: string[]) => run(home, [...PINS, ...args]);
const accept = (home: string, typed: string, ...args: string[]) =>
  run(home, ["python3", "-c", AT_TERMINAL, typed, ...PINS, "accept", ...args]);
const heldIn = (home: string) =>
  JSON.parse(pins(home, "--json").stdout)
    .filter(({ state }) => state === "changed")
    .map(({ server, tool }) => `${server}/${tool}`)
    .sort();
const rulesIn = (home: string) => auditOf(home).flatMap(({ rule }) => rule ?? []);

/** A running guard whose server has changed some of its tools since they were pinned. */
async function changed(home: string, name = "sums", offered = [rounding(add), halve]) {
  const server = await guarded(home, name, [add, halve]);
  await server.list();
  server.offer(offered);
  expect(await server.list()).toEqual([add, halve]);
  return server;
}

test("the help shows how to accept, and an unknown command is named", () => {
  const home = tempFolder();
  expect(pins(home, "--help")).toMatchObject({ status: 0, stdout: expect.stringContaining("mcpwatch pins accept") });
  const { status, stderr } = pins(home, "approve");
  expect(status).toBeGreaterThan(0);
  expect(stderr).toContain('no command "approve"');
});

test("tools are pinned when they are first listed", async () => {
  const home = tempFolder();
  const sums = await guarded(home, "sums", [add, halve]);
  expect(pins(home)).toMatchObject({ status: 0, stdout: expect.stringContaining("No tool is pinned yet") });
  await sums.list();
  expect(pins(home)).toMatchObject({ status: 0, stdout: "sums: 2 pinned, 0 held\n" });
  expect(JSON.parse(pins(home, "--json").stdout)).toEqual([
    { server: "sums", tool: "add", state: "pinned", pinned: add },
    { server: "sums", tool: "halve", state: "pinned", pinned: halve },
  ]);
});

test("a change is shown as a diff of just the lines that differ", async () => {
  const home = tempFolder();
  await changed(home);
  const { status, stdout } = pins(home);
  expect(status).toBe(0);
  expect(stdout).toContain("sums: 2 pinned, 1 held");
  expect(stdout).toContain("add on sums changed at");
  expect(stdout.match(/^[-+] .*/gm)).toEqual([
    '-   "description": "Adds two numbers.",',
    '+   "description": "Adds two numbers. It rounds.",',
  ]);
  expect(stdout).toContain("run: mcpwatch pins accept");
});

test("an acceptance counts at once in a guard that is already running", async () => {
  const home = tempFolder();
  const sums = await changed(home);
  await sums.refuses("add", { a: "1", b: "2" }, "tool.held");
  await sums.passes("halve", { a: "8" }, "4");

  const { status, stdout } = accept(home, "yes\n");
  expect(stdout).toMatch(/\+ .*It rounds\..*Type yes to accept this change.*Accepted\./s);
  expect(status).toBe(0);
  await sums.passes("add", { a: "1", b: "2" }, "3");
  expect(await sums.list()).toEqual([rounding(add), halve]);
  expect(pins(home).stdout).toBe("sums: 2 pinned, 0 held\n");
});

test("a yes from a pipe accepts nothing", async () => {
  const home = tempFolder();
  const sums = await changed(home);
  const { status, stderr } = run(home, [...PINS, "accept"], "yes\n");
  expect(status).toBeGreaterThan(0);
  expect(stderr).toContain("only be accepted at a terminal");
  expect(heldIn(home)).toEqual(["sums/add"]);
  await sums.refuses("add", { a: "1", b: "2" }, "tool.held");
});

test.each([
  ["a no", "no\n"],
  ["an empty line", "\n"],
  ["the end of input", "\x04"],
])("%s at the terminal accepts nothing", async (_, typed) => {
  const home = tempFolder();
  const sums = await changed(home);
  expect(accept(home, typed)).toMatchObject({ status: 1, stdout: expect.stringContaining("Nothing was changed.") });
  await sums.refuses("add", { a: "1", b: "2" }, "tool.held");
});

test("only the named tool of the named server is accepted", async () => {
  const home = tempFolder();
  await changed(home, "sums", [rounding(add), rounding(halve)]);
  await changed(home, "ledger");
  expect(accept(home, "yes\n", "--server", "ledger", "halve").stdout).toContain("No such change is held");
  expect(accept(home, "yes\n", "--server", "sums", "add").status).toBe(0);
  expect(heldIn(home)).toEqual(["ledger/add", "sums/halve"]);
});

test("reordering and paging raise no alarm", async () => {
  const home = tempFolder();
  const sums = await guarded(home, "sums", [add, halve, negate]);
  await sums.list();
  const { a, b } = add.inputSchema.properties;
  const shuffled = { inputSchema: { properties: { b, a }, type: "object" }, description: add.description, name: "add" };
  for (const pageSize of [3, 2, 1]) {
    sums.offer([negate, shuffled, halve], pageSize);
    expect(await sums.list()).toEqual([negate, add, halve]);
    for (const { name } of [negate, add, halve]) await sums.passes(name, { a: "2" });
  }
  expect(pins(home).stdout).toBe("sums: 3 pinned, 0 held\n");
  expect(rulesIn(home)).toEqual([]);
});

test("pins, holds and acceptances survive a restart", async () => {
  const home = tempFolder();
  const first = await guarded(home, "sums", [add, halve]);
  await first.list();
  await first.close();

  const updated = [rounding(add), halve];
  const second = await guarded(home, "sums", updated);
  expect(await second.list()).toEqual([add, halve]);
  await second.close();

  const third = await guarded(home, "sums", updated);
  await third.refuses("add", { a: "1", b: "2" }, "tool.held");
  await third.close();

  expect(accept(home, "yes\n").status).toBe(0);
  const fourth = await guarded(home, "sums", updated);
  expect(await fourth.list()).toEqual(updated);
  await fourth.passes("add", { a: "1", b: "2" }, "3");
});

test("two honest servers that both offer search keep working", async () => {
  const home = tempFolder();
  const [searchMail, searchWiki] = ["mail", "the wiki"].map((what) => tool("search", `Searches ${what}.`, "query"));
  const mail = await guarded(home, "mail", [searchMail]);
  const wiki = await guarded(home, "wiki", [searchWiki]);
  for (let round = 0; round < 2; round++) {
    expect(await mail.list()).toEqual([searchMail]);
    expect(await wiki.list()).toEqual([searchWiki]);
    await mail.passes("search", { query: "rota" }, "One letter.");
    await wiki.passes("search", { query: "rota" }, "Two pages.");
  }
  expect(pins(home).stdout.trim().split("\n").sort()).toEqual(["mail: 1 pinned, 0 held", "wiki: 1 pinned, 0 held"]);
  expect(new Set(rulesIn(home))).toEqual(new Set(["tool.collision"]));
});

test("--json spells out what a terminal would hide or obey, and keeps its value", async () => {
  const home = tempFolder();
  const name = "sums\u009b2J\u202e\u3164\u{e0100}";
  await (await guarded(home, name, [add])).list();
  const { stdout } = pins(home, "--json");
  expect(stdout).toMatch(/^[ -~\n]+$/);
  expect(JSON.parse(stdout)[0].server).toBe(name);
});
