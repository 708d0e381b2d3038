import { pinDiff } from "../../dashboard/server/pin-diff.js";
import { SetupError } from "../../engine/errors.js";
import { type Pin, type PinEntry, Pins } from "../../engine/tools/pins.js";
import { confirmed, expectPerson } from "../confirm.js";
import { expectVerb, readCommandLine } from "../flags.js";
import { HOME_FLAGS, homeOf } from "../home.js";
import { printJson, styled, visible } from "../terminal.js";

const USAGE = `Usage: mcpwatch pins [--json]
       mcpwatch pins accept [--server NAME] [TOOL…]

Shows each pinned server, and how the tools that are held have changed. Accepting a change takes a yes typed at a
terminal, so that an agent cannot do it.

Example:
  mcpwatch pins accept --server files read_file`;

const LOOKS = { added: ["green", "+"], removed: ["red", "-"], same: ["dim", " "] } as const;

function diffOf(before: PinEntry, after: PinEntry): string {
  return pinDiff(before, after)
    .map(({ change, text }) => styled(LOOKS[change][0], `${LOOKS[change][1]} ${visible(text)}`))
    .join("\n");
}

function show({ pinned, changed }: Pin): void {
  if (changed)
    console.log(
      `\n${styled("bold", visible(`${pinned.tool} on ${pinned.server}`))} changed at ${changed.time}:\n${diffOf(pinned, changed)}`,
    );
}

function list(stores: Pins[], asJson: boolean): void {
  const servers = stores.map((store) => store.list()).filter((pins) => pins.length > 0);
  if (asJson) {
    const rows = servers.flat().map(({ pinned, changed }) => ({
      server: pinned.server,
      tool: pinned.tool,
      state: changed ? "changed" : "pinned",
      pinned: JSON.parse(pinned.definition),
      changed: changed && JSON.parse(changed.definition),
    }));
    printJson(rows);
    return;
  }
  if (servers.length === 0) console.log("No tool is pinned yet. `mcpwatch run` pins each when it is first listed.");
  for (const pins of servers) {
    console.log(
      `${visible(pins[0].pinned.server)}: ${pins.length} pinned, ${pins.filter(({ changed }) => changed).length} held`,
    );
  }
  servers.flat().forEach(show);
  if (servers.flat().some(({ changed }) => changed)) console.log("\nTo let these through, run: mcpwatch pins accept");
}

async function accept(stores: Pins[], server: unknown, tools: string[]): Promise<void> {
  const isChosen = ({ pinned }: Pin): boolean =>
    (server === undefined || pinned.server === server) && (tools.length === 0 || tools.includes(pinned.tool));
  const held = stores.flatMap((store) =>
    store.list().flatMap((pin) => (pin.changed && isChosen(pin) ? { store, pin, changed: pin.changed } : [])),
  );
  if (held.length === 0) throw new SetupError("No such change is held. `mcpwatch pins` lists those that are.");
  expectPerson("A change can only be accepted");
  for (const { pin } of held) show(pin);
  if (!(await confirmed(`accept ${held.length === 1 ? "this change" : `these ${held.length} changes`}`))) return;
  for (const { store, changed } of held) store.accept(changed);
  console.log("Accepted. Running guards follow at once.");
}

export async function main(args: string[]): Promise<void> {
  const flags = { ...HOME_FLAGS, server: { type: "string" }, json: { type: "boolean" } } as const;
  const { values, words } = readCommandLine(args, flags, USAGE);
  const [verb, ...tools] = words;
  expectVerb(verb, "pins", "accept");
  const stores = Pins.allIn(homeOf(values).control.store);
  if (verb === "accept") await accept(stores, values.server, tools);
  else list(stores, values.json === true);
}
