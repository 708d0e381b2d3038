import { expect, onTestFinished, test } from "vitest";
import { Pins } from "../../engine/index.js";
import { newEngine } from "../support/engines.js";
import { eventually } from "../support/processes.js";
import { RedisServer } from "../support/redis.js";
import { LEAK, listTools, newFleet, newRedis, PAGE, READ, ruleOf, run, TIME } from "./fleet.js";

const PASSWORD = ["p@ss", "word", "1"].join("/");
const SAVING = ["--appendonly", "yes", "--appendfsync", "no"];
const becomes = (rule: string, engine, step = TIME) =>
  eventually(async () => expect(await ruleOf(engine, step)).toBe(rule));

test("with Redis down a guard fails closed, says so once without the password, and recovers", async () => {
  const redis = await newRedis("--requirepass", PASSWORD);
  const fleet = newFleet(redis.url.replace("//", `//:${encodeURIComponent(PASSWORD)}@`));
  const engine = fleet.engine();
  expect(await ruleOf(engine, TIME)).toBe("allow");
  await redis.kill();
  for (let at = 0; at < 5; at++) {
    const verdict = await run(engine, TIME);
    expect(verdict).toMatchObject({ verdict: "block", rule: "engine.failure" });
    expect(verdict.reason).toMatch(/Redis cannot be used/);
    expect(verdict.reason).not.toMatch(/127\.0|word/);
  }
  expect(fleet.log).toEqual([expect.stringMatching(/^Redis cannot be used/)]);
  expect(fleet.log[0]).not.toMatch(/word/);
  await redis.restart();
  await becomes("allow", engine);
  expect(fleet.log.slice(1)).toEqual(["Redis can be used again."]);
});

test("a guard that starts while Redis is down joins when it is up", async () => {
  const redis = await newRedis();
  await redis.kill();
  const engine = newFleet(redis.url).engine();
  expect(await ruleOf(engine, TIME)).toBe("engine.failure");
  await redis.restart();
  await becomes("allow", engine);
});

test("a Redis that stops answering is given up on at the deadline", async () => {
  const redis = await newRedis();
  const engine = newFleet(redis.url).engine({ stateTimeoutMs: 200 });
  await becomes("allow", engine);
  redis.signal("SIGSTOP");
  const verdicts = await Promise.all(Array.from({ length: 200 }, (_, at) => run(engine, TIME, { conn: `c${at}` })));
  expect(new Set(verdicts.map(({ reason }) => reason))).toEqual(
    new Set(["The checks could not be finished: Redis cannot be used: it gave no answer in 200 ms."]),
  );
  expect(engine.countWaiting("c0")).toBe(0);
  redis.signal("SIGCONT");
  await becomes("allow", engine);
});

test("on a cluster, sessions spread over the nodes, and a guard outlives their restart", async () => {
  const nodes = await RedisServer.startCluster();
  for (const node of nodes) onTestFinished(() => node.stop());
  const engine = newFleet(nodes[0].url).engine();
  for (let at = 0; at < 60; at++) expect(await ruleOf(engine, READ, { session: `user ${at}` })).toBe("allow");
  for (const node of nodes) expect(node.command("keys", "*.private")).not.toBe("");
  for (const node of nodes) await node.kill();
  expect(await ruleOf(engine, TIME)).toBe("engine.failure");
  for (const node of nodes) await node.restart();
  await becomes("allow", engine);
});

test("a full Redis is an outage too", async () => {
  const redis = await newRedis();
  const engine = newFleet(redis.url).engine();
  redis.command("config", "set", "maxmemory", "1");
  expect((await run(engine, TIME)).reason).toMatch(/OOM/);
  redis.command("config", "set", "maxmemory", "0");
  await becomes("allow", engine);
});

test("failing open, a guard still judges by what it knows, and shares what it learned afterwards", async () => {
  const redis = await newRedis();
  const fleet = newFleet(redis.url, { failOpen: true, maxScore: 0 });
  const [reader, sender] = [fleet.engine(), fleet.engine()];
  await redis.kill();
  for (const step of [PAGE, READ])
    expect(await run(reader, step)).toMatchObject({ verdict: "allow", rule: "engine.failure" });
  expect(await ruleOf(reader, LEAK)).toBe("flow.leak");
  await redis.restart();
  await eventually(() => expect(redis.command("keys", "*.private")).not.toBe(""));
  await becomes("allow", sender);
  expect(await ruleOf(sender, LEAK)).toBe("flow.leak");
});

test("the kill switch and the pins outlive an outage and an empty restart", async () => {
  const redis = await newRedis();
  const fleet = newFleet(redis.url, { name: "clock", pinTools: true });
  const engine = fleet.engine({ failOpen: true });
  await listTools(engine, "Tells the time.");
  fleet.control().setKilled(true);
  expect(await ruleOf(engine, TIME)).toBe("kill.switch");
  await redis.kill();
  expect((await run(engine, TIME)).verdict).toBe("block");
  await redis.restart();
  const control = fleet.control();
  await eventually(async () => {
    expect((await run(engine, TIME)).verdict).toBe("block");
    expect(control.isKilled).toBe(true);
  });
  control.setKilled(false);
  expect(await ruleOf(engine, TIME)).toBe("allow");
  await eventually(() => expect(Pins.allIn(control.store).flatMap((pins) => pins.list())).toHaveLength(1));
  expect(await listTools(fleet.engine(), "Tells the date.")).toBe("tool.changed");
  expect(await ruleOf(engine, TIME)).toBe("tool.held");
});

test.each([
  ["holds earlier decisions", true],
  ["holds none", false],
])("the kill switch and the pins outlive a restart from a snapshot that %s", async (_, hasEarlier) => {
  const redis = await newRedis();
  const fleet = newFleet(redis.url, { name: "clock", pinTools: true });
  const engine = fleet.engine();
  if (hasEarlier) fleet.control().setKilled(false);
  redis.command("save");
  await listTools(engine, "Tells the time.");
  fleet.control().setKilled(true);
  expect(await ruleOf(engine, TIME)).toBe("kill.switch");
  await redis.kill();
  await redis.restart();
  const control = fleet.control();
  await eventually(async () => {
    await Promise.all([run(engine, TIME), run(engine, TIME), run(engine, TIME)]);
    expect(control.isKilled).toBe(true);
  });
  // The switch is put back once, and grants are made void once.
  await eventually(() => expect(redis.command("xlen", "mcpwatch:v1:{fleet}:control")).toBe(hasEarlier ? "3" : "2"));
  expect(await ruleOf(fleet.engine(), TIME)).toBe("kill.switch");
  control.setKilled(false);
  expect(await ruleOf(engine, TIME)).toBe("allow");
  await eventually(() => expect(Pins.allIn(control.store).flatMap((pins) => pins.list())).toHaveLength(1));
  expect(await listTools(fleet.engine(), "Tells the date.")).toBe("tool.changed");
});

test("with Redis down, the kill switch still stops the guards of its own home", async () => {
  const redis = await newRedis();
  const fleet = newFleet(redis.url, { failOpen: true });
  const engine = fleet.engine();
  const control = fleet.control(engine.settings.home);
  await redis.kill();
  expect(() => control.setKilled(true)).toThrow(/on for this home's guards only/);
  expect((await run(engine, TIME)).verdict).toBe("block");
  expect(await ruleOf(newEngine({ home: control.home }), TIME)).toBe("kill.switch");
  await redis.restart();
  await eventually(() => control.setKilled(false));
  await becomes("allow", engine);
});

test("killed and restarted under load, Redis lets no leak through and leaves no message unanswered", async () => {
  const redis = await newRedis(...SAVING);
  const fleet = newFleet(redis.url);
  const engines = [fleet.engine(), fleet.engine(), fleet.engine()];
  const seen = { "flow.leak": 0, "engine.failure": 0 };
  let isOver = false;
  const load = Array.from({ length: 8 }, async (_, worker) => {
    for (let round = 0; !isOver; round++) {
      const context = { conn: `c${worker}`, session: `${worker} ${round}` };
      let rule = "allow";
      for (const [at, step] of [PAGE, READ, LEAK].entries())
        if (rule === "allow") rule = await ruleOf(engines[(at + round) % 3], step, context);
      seen[rule] = (seen[rule] ?? 0) + 1;
    }
  });
  const moreOf = (rule: string) => {
    const before = seen[rule];
    return eventually(() => expect(seen[rule]).toBeGreaterThan(before + 10));
  };
  for (let restarts = 0; restarts < 3; restarts++) {
    await moreOf("flow.leak");
    await redis.kill();
    await moreOf("engine.failure");
    await redis.restart();
  }
  await moreOf("flow.leak");
  isOver = true;
  await Promise.all(load);
  expect(Object.keys(seen)).toEqual(["flow.leak", "engine.failure"]);
});

test("a revoked grant does not come back with an older snapshot, and a new one counts", async () => {
  const redis = await newRedis();
  const fleet = newFleet(redis.url);
  const engine = fleet.engine();
  const terms = { kind: "tool", rules: [], digests: [], event: "e", reason: "", by: "terminal" };
  const { id } = fleet.control().grant(terms);
  redis.command("save");
  fleet.control().revoke(id);
  await becomes("allow", engine);
  await redis.kill();
  await redis.restart();
  await becomes("allow", engine);
  const fresh = fleet.control();
  await eventually(() => expect(fresh.grants()).toEqual([]));
  const next = fresh.grant(terms);
  await becomes("allow", engine);
  expect(fleet.control().grants()).toEqual([next]);
});
