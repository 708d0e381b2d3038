import { describe, expect, test } from "vitest";
import { toolCall, toolResult } from "../support/engines.js";
import { ask, JSON_TYPE, mockServer, startHttp } from "./support.js";

const tool = (name: string, type = "string") => ({
  name,
  inputSchema: { type: "object", properties: { key: { type } } },
});
const TOOLS = { ana: [tool("open_door"), tool("find", "integer")], ben: [tool("ring_bell"), tool("find", "array")] };

/** Local clients of one proxy, whose server offers each a list of its own. */
async function clients(header: string) {
  const server = await mockServer(({ body, headers, response }) => {
    const list = { jsonrpc: "2.0", id: 1, result: { tools: TOOLS[headers[header]] } };
    response.writeHead(200, JSON_TYPE).end(JSON.stringify(body.includes("tools/list") ? list : toolResult(1, "ok")));
  });
  // Pins are for the whole server, and would hold a tool that has two definitions.
  const proxy = await startHttp(`${server.origin}/mcp`, [], { policy: "version: 1\npinTools: false\n" });
  return Object.keys(TOOLS).map((name) => ({
    list: () => ask(proxy.url, { jsonrpc: "2.0", id: 1, method: "tools/list" }, { [header]: name }),
    call: async (called: string, args = {}) =>
      (await ask(proxy.url, toolCall(1, called, args), { [header]: name })).error?.data.rule ?? "ok",
  }));
}

test.each(["mcp-session-id", "authorization", "x-toolset"])(
  "clients that differ in %s can each call what they were offered",
  async (header) => {
    const [ana, ben] = await clients(header);
    for (const client of [ana, ben, ben]) await client.list();
    expect([await ana.call("open_door"), await ben.call("ring_bell")]).toEqual(["ok", "ok"]);
    expect([await ana.call("find", { key: 1 }), await ben.call("find", { key: [] })]).toEqual(["ok", "ok"]);
    expect([await ana.call("debug"), await ben.call("find", { key: {} })]).toEqual(["tool.unknown", "tool.schema"]);
  },
);

describe.each(["mcp-session-id", "authorization"])("a client that is known by its %s", (header) => {
  test("is held to its own list, and not before it has asked for one", async () => {
    const [ana, ben] = await clients(header);
    await ana.list();
    expect(await ben.call("ring_bell")).toBe("ok");
    await ben.list();
    expect(await ben.call("open_door")).toBe("tool.unknown");
  });
});
