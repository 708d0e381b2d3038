import { execFile } from "node:child_process";
import { appendFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { Control } from "../../engine/control/control.js";
import { grant, homeWith, PROMPTING } from "../control/support.js";
import { newEngine, tempFolder, toolCall } from "../support/engines.js";
import { ON_FULL_DISK, runOnce, startGuard } from "./support.js";

const pay = (home: string) => newEngine({ home }).check(toolCall(1, "pay"));

/** Each way in which a grant ends, given its home. */
const ENDS = {
  revoked: (home) => new Control(home).revoke(new Control(home).grants()[0].id),
  spent: (home) => expect(pay(home).verdict).toBe("allow"),
  denied: (home) => new Control(home).deny(new Control(home).grants()[0].event),
};

/** What becomes of the line that ended it. */
const DAMAGE = {
  zeroed: (line) => "\0".repeat(line.length),
  "cut short": (line) => line.slice(0, 30),
  removed: () => "",
  "changed in a key": (line) => line.replace(/"(?=revoke|use|deny)./, '"x'),
  "changed in an id": (line) => line.replace(/(?<="(?:revoke|grant|deny)":")./, "x"),
};

function homeWithDamage(end: string, damage: string) {
  const home = homeWith(PROMPTING);
  grant(home, pay(home), { span: "once" });
  ENDS[end](home);
  const path = join(home, "control.jsonl");
  writeFileSync(path, readFileSync(path, "utf8").replace(/.+\n$/, DAMAGE[damage]));
  return home;
}

describe.each(Object.keys(ENDS))("a grant that was %s", (end) => {
  test.each(Object.keys(DAMAGE))("stays so when that line is %s, and a new one works", (damage) => {
    const home = homeWithDamage(end, damage);
    const refusal = pay(home);
    expect(refusal.verdict).toBe("block");
    grant(home, refusal, { span: "5m" });
    expect([pay(home).verdict, pay(home).verdict]).toEqual(["allow", "allow"]);
  });

  test("stays so when the spare is lost as well", () => {
    const home = homeWithDamage(end, "zeroed");
    rmSync(join(home, "control-spare.json"));
    expect(pay(home).verdict).toBe("block");
  });
});

test("a guard and `grants` say what happened, and what to do", async () => {
  const home = homeWithDamage("revoked", "zeroed");
  const guard = startGuard("run", { home });
  expect(await guard.call()).toBe("ok");
  await guard.says(/control\.jsonl is damaged or was removed, so every grant is void: allow again/);
  expect(runOnce([], ["grants"], home).stdout).toMatch(/no grants.*are void.*mcpwatch allow/s);
});

test("a revoked grant stays so where the damage cannot be put right", () => {
  const home = homeWithDamage("revoked", "zeroed");
  const { stdout } = runOnce(ON_FULL_DISK, ["engine"], home, [toolCall(1, "pay"), toolCall(2, "pay")]);
  expect(stdout.match(/"verdict":"\w+"/g)).toEqual(Array(2).fill('"verdict":"block"'));
  expect(stdout.split("\n")[1]).toContain("policy.");
});

test("a write that was torn takes no grant away", () => {
  const home = homeWith(PROMPTING);
  grant(home, pay(home), { span: "5m" });
  appendFileSync(join(home, "control.jsonl"), '\n{"v":1,"rev');
  new Control(home).reset("local");
  expect(pay(home).verdict).toBe("allow");
});

test("taint from after a reset outlives the reset's line", async () => {
  const home = homeWith("version: 1\n");
  new Control(home).reset("local");
  await startGuard("engine", { home }).readBoth();
  writeFileSync(join(home, "control.jsonl"), "");
  expect(await startGuard("engine", { home }).leak()).toBe("flow.leak");
});

test("processes that write at once see no damage where there is none", async () => {
  const home = tempFolder();
  const script = `
    import { Control } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url))};
    const terms = { kind: "tool", rules: [], digests: [], event: "e", reason: "", by: "terminal" };
    for (let turn = 0; turn < 50; turn++) new Control(process.argv[1]).grant(terms);`;
  const write = () => promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, home]);
  await Promise.all([write(), write(), write(), write()]);
  expect(new Control(home).grants()).toHaveLength(200);
});
