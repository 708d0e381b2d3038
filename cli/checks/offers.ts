// What a server offers to a model: read from a saved list, or asked of the server itself.
import { FIRST_MODERN_VERSION } from "../../engine/mcp/message.js";
import { shown } from "../../engine/rules/wording.js";
import { getNodeValue, type JsonFile, type Node } from "../clients/json-file.js";
import { textOf } from "../clients/servers.js";
import { type Answer, CLIENT_INFO, GuardChild, type Surroundings } from "./guard-child.js";

const MOST_PAGES = 1000;
const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": FIRST_MODERN_VERSION,
  "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
  "io.modelcontextprotocol/clientCapabilities": {},
};

export interface Offer {
  tools: unknown[];
  instructions?: unknown;
  /** In a saved list, the line of each tool. */
  lines?: number[];
}

/** A whole response to `tools/list`, its result, or only the list. */
export function toolListIn(json: JsonFile): Node | undefined {
  const { root } = json;
  return [root, json.at(root, "tools"), json.at(root, "result", "tools")].find((node) => node?.type === "array");
}

/** Refuses a key that comes twice anywhere, since the other value would go unread. */
function expectOneMeaning(json: JsonFile, node: Node): void {
  json.members(node);
  for (const child of node.children ?? []) expectOneMeaning(json, child);
}

export function savedOffer(json: JsonFile): Offer {
  const list = toolListIn(json);
  if (list === undefined) throw new Error("It holds no list of tools. Save the answer to a tools/list request.");
  expectOneMeaning(json, list);
  const instructions = textOf(json.at(list.parent?.parent, "instructions"));
  return { tools: getNodeValue(list), instructions, lines: list.children?.map((tool) => json.lineOf(tool)) };
}

function resultOf({ result, error }: Answer, method: string): Record<string, unknown> {
  if (result) return result;
  throw new Error(`It refused ${method}: ${shown(String(error?.message), 200)}`);
}

async function converse(server: GuardChild): Promise<Offer> {
  const legacy = await server.initialize();
  const meta = legacy.result ? {} : { _meta: MODERN_META };
  const greeting = legacy.result ?? (await server.ask("server/discover", meta)).result;
  const { instructions, capabilities } = greeting ?? resultOf(legacy, "initialize");
  const pages: unknown[][] = [];
  let cursor: unknown;
  do {
    if (pages.length === MOST_PAGES) throw new Error(`Its list of tools has more than ${MOST_PAGES} pages.`);
    const answer = await server.ask("tools/list", { ...meta, cursor });
    if (answer.error && pages.length === 0 && !Object(capabilities).tools) break;
    const { tools, nextCursor } = resultOf(answer, "tools/list");
    if (!Array.isArray(tools)) throw new Error("Its answer to tools/list holds no list of tools.");
    pages.push(tools);
    cursor = nextCursor;
  } while (typeof cursor === "string");
  return { tools: pages.flat(), instructions };
}

/** Starts a server, asks for its tools, and ends it. No tool is called. */
export async function liveOffer(command: string[], home: string, surroundings: Surroundings): Promise<Offer> {
  const env = Object.entries({ ...process.env, ...surroundings.env }).filter(([name]) => !name.startsWith("MCPWATCH_"));
  const server = new GuardChild(["--mode", "off", "--home", home], command, {
    ...surroundings,
    env: Object.fromEntries(env),
  });
  try {
    return await converse(server);
  } finally {
    await server.close();
  }
}
