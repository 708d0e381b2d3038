import { hash } from "node:crypto";
import * as z from "zod/mini";
import { maskedJson } from "../secrets/mask.js";
import { asStore } from "../state/file-store.js";
import type { Ledger } from "../state/ledger.js";
import type { Store } from "../state/store.js";

const FORMAT = 1;
/** Past this, a server that keeps changing its tools has its changes held without their being stored. */
const LARGEST_LEDGER = 32 * 1024 * 1024;

/** `pinned` is a first sight or an acceptance, and `seen` is what the server offered last. */
const entrySchema = () =>
  z.object({
    v: z.literal(FORMAT),
    state: z.enum(["pinned", "seen"]),
    time: z.string(),
    server: z.string(),
    tool: z.string(),
    hash: z.string(),
    definition: z.string(),
  });
export type PinEntry = z.infer<ReturnType<typeof entrySchema>>;

export interface Pin {
  pinned: PinEntry;
  /** The definition that is held, if the server now offers another. */
  changed?: PinEntry;
}

/** JSON in which the order of keys, and of a list of names, is fixed: they mean nothing in a definition. */
function canonical(value: unknown, leftOut?: string): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) {
    const isOfNames = value.every((item) => typeof item === "string");
    return isOfNames ? JSON.stringify(value.toSorted()) : `[${value.map((item) => canonical(item)).join()}]`;
  }
  let members = "";
  for (const key of Object.keys(value).sort())
    if (key !== leftOut) members += `${members && ","}${JSON.stringify(key)}:${canonical(value[key as keyof object])}`;
  return `{${members}}`;
}

/** One server's tool definitions as they were first seen: a ledger that all its guards share. */
export class Pins {
  private readonly pins = new Map<string, Pin>();
  private readonly ledger: Ledger;
  private isLoaded = false;

  private constructor(
    private readonly store: Store,
    name: string,
  ) {
    let schema: ReturnType<typeof entrySchema> | undefined;
    this.ledger = store.ledger(name, {
      apply: (line) => {
        schema ??= entrySchema();
        const entry = schema.safeParse(line).data;
        if (entry) this.apply(entry);
      },
      clear: () => this.pins.clear(),
      // Pinning afresh would accept whatever the server offers next.
      survivors: () => [...this.pins.values()].flatMap(({ pinned, changed }) => (changed ? [pinned, changed] : pinned)),
    });
  }

  /** The ledger is named by a plain hash, so that pins outlive the home's key. */
  static of(store: Store | string, server: string): Pins {
    return new Pins(asStore(store), `pins/${hash("sha256", server).slice(0, 24)}`);
  }

  static allIn(where: Store | string): Pins[] {
    const store = asStore(where);
    const names = store.ledgersIn("pins");
    return names.sort().map((name) => new Pins(store, name));
  }

  list(): Pin[] {
    this.load();
    return [...this.pins.values()];
  }

  /**
   * Whether a tool's change waits to be accepted. A file is read again only then, so that an acceptance counts at once.
   * A remote store's news comes with the message's round trip.
   */
  isHeld(tool: string): boolean {
    if (!this.isLoaded || this.store.isRemote || this.pins.get(tool)?.changed) this.load();
    return this.pins.get(tool)?.changed !== undefined;
  }

  /**
   * Pins what is new, and returns the pinned definition of each tool that differs from it. Where the list's own scan
   * found no secret, the definitions are not scanned again for one.
   */
  compare(server: string, tools: { name: string; definition: object }[], hasSecrets: boolean): Map<string, string> {
    this.load();
    const entries: PinEntry[] = [];
    const held = new Map<string, string>();
    if (this.store.isRehearsing) return held;
    const time = new Date().toISOString();
    for (const { name, definition } of tools) {
      // `_meta` is not shown to the model.
      const text = canonical(definition, "_meta");
      const digest = hash("sha256", text);
      const pin = this.pins.get(name);
      if (pin && pin.pinned.hash !== digest) held.set(name, pin.pinned.definition);
      if (pin && (pin.changed ?? pin.pinned).hash === digest) continue;
      const state = pin ? "seen" : "pinned";
      const entry: PinEntry = {
        v: FORMAT,
        state,
        time,
        server,
        tool: name,
        hash: digest,
        definition: hasSecrets ? maskedJson(text) : text,
      };
      this.apply(entry);
      entries.push(entry);
    }
    if (this.ledger.size < LARGEST_LEDGER) this.ledger.append(entries);
    return held;
  }

  /** Accepts exactly the definition that was shown, whatever the server has offered since. */
  accept(changed: PinEntry): void {
    this.ledger.append([{ ...changed, state: "pinned", time: new Date().toISOString() }]);
  }

  private load(): void {
    this.ledger.catchUp();
    this.isLoaded = true;
  }

  private apply(entry: PinEntry): void {
    const pin = this.pins.get(entry.tool);
    const pinned = entry.state === "pinned" || !pin ? entry : pin.pinned;
    const latest = entry.state === "seen" ? entry : pin?.changed;
    this.pins.set(entry.tool, { pinned, changed: latest?.hash === pinned.hash ? undefined : latest });
  }
}
