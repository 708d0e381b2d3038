import { expect, test } from "vitest";
import { LARGE_BYTES } from "../../protocol/limits.js";
import { toolCall } from "../support/engines.js";
import { start } from "../support/processes.js";

test("a hello that follows a large message loses no verdict, and counts only for what follows it", async () => {
  const engine = start(["engine"]);
  const save = (id, size) => ({
    id,
    message: toolCall(id, "write_file", { path: "a", content: "word ".repeat(size) }),
  });
  const hello = (id, denyTools) => ({ id, op: "hello", options: { denyTools } });
  const lines = [
    save(1, LARGE_BYTES),
    hello(2, ["write_*"]),
    save(3, LARGE_BYTES / 4),
    hello(4, ["other"]),
    save(5, 1),
  ];
  engine.child.stdin.end(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  await engine.closed;
  expect(engine.lines.map((line) => JSON.parse(line)).map(({ id, verdict = "hello" }) => `${id} ${verdict}`)).toEqual([
    "1 allow",
    "2 hello",
    "3 block",
    "4 hello",
    "5 allow",
  ]);
});
