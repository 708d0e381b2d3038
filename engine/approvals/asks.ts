import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { unlessGone } from "../audit/format.js";
import { parseJson } from "../json.js";
import { OWNER_ONLY_FILE, OWNER_ONLY_FOLDER } from "../state/home.js";

export const ASK_FORMAT = 1;
const KEEP_MS = 3_600_000;
const MAX_ASKS = 200;
const HEARTBEAT_MS = 1000;

const askSchema = () =>
  z.object({
    v: z.literal(ASK_FORMAT),
    event: z.string(),
    time: z.string(),
    server: z.string(),
    session: z.string(),
    /** The tool, or the method of any other request. */
    tool: z.optional(z.string()),
    method: z.optional(z.string()),
    /** JSON text, with secrets masked. */
    arguments: z.optional(z.string()),
    digest: z.optional(z.string()),
    reason: z.string(),
    findings: z.array(
      z.object({ rule: z.string(), action: z.string(), reason: z.string(), about: z.optional(z.string()) }),
    ),
    /** Until when the call waits for an answer. After that, or without this, an answer is for its retry. */
    heldUntil: z.optional(z.number()),
  });
/** A refusal that a person may overrule. */
export type Ask = z.infer<ReturnType<typeof askSchema>>;

/** For upkeep from a timer or on the way out, which a home that is gone must not turn into a crash. */
function quietly(upkeep: () => void): void {
  try {
    upkeep();
  } catch {
    // The next message reports what is wrong with the home.
  }
}

/**
 * The calls that need a person, a file each, named `REQUEST-EVENT.json`. Emptying its file cancels a call, which any
 * engine can do: over HTTP, a cancellation may reach another worker than its call did.
 */
export class Asks {
  private readonly folder: string;

  constructor(home: string) {
    this.folder = join(home, "asks");
  }

  /** False if so many calls wait already that there is no room. `request` is a keyed hash of the request's id. */
  add(request: string, ask: Ask): boolean {
    mkdirSync(this.folder, OWNER_ONLY_FOLDER);
    if (!this.makeRoom()) return false;
    const path = this.pathOf(request, ask.event);
    writeFileSync(`${path}.new`, JSON.stringify(ask), { mode: OWNER_ONLY_FILE });
    renameSync(`${path}.new`, path);
    return true;
  }

  /** A file that is `lost`, as with its home, was not cancelled, so its client still waits for an answer. */
  stateOf(request: string, event: string): "open" | "cancelled" | "lost" {
    try {
      return statSync(this.pathOf(request, event)).size > 0 ? "open" : "cancelled";
    } catch {
      return "lost";
    }
  }

  cancel(request: string): void {
    for (const name of this.names())
      if (name.startsWith(`${request}-`)) writeFileSync(join(this.folder, name), "", { mode: OWNER_ONLY_FILE });
  }

  remove(request: string, event: string): void {
    quietly(() => rmSync(this.pathOf(request, event)));
  }

  /** Oldest first. */
  list(event?: string): Ask[] {
    const schema = askSchema();
    const names = this.names().filter((name) => event === undefined || name.endsWith(`-${event}.json`));
    const asks = names.flatMap((name) => schema.safeParse(this.read(name)).data ?? []);
    return asks
      .filter(({ time }) => Date.parse(time) > Date.now() - KEEP_MS)
      .sort((a, b) => a.time.localeCompare(b.time));
  }

  /** Tells the guards that a person is there to answer, until the returned function is called. */
  watch(): () => void {
    const beat = (): void => {
      mkdirSync(this.folder, OWNER_ONLY_FOLDER);
      writeFileSync(join(this.folder, "watched"), "\n", { mode: OWNER_ONLY_FILE });
    };
    beat();
    const timer = setInterval(() => quietly(beat), HEARTBEAT_MS).unref();
    return () => {
      clearInterval(timer);
      quietly(() => rmSync(join(this.folder, "watched")));
    };
  }

  get isWatched(): boolean {
    return Math.abs(this.ageOf("watched")) < 4 * HEARTBEAT_MS;
  }

  private pathOf(request: string, event: string): string {
    return join(this.folder, `${request}-${event}.json`);
  }

  private names(): string[] {
    return (unlessGone(() => readdirSync(this.folder)) ?? []).filter((name) => name.endsWith(".json"));
  }

  private ageOf(name: string): number {
    return Date.now() - (statSync(join(this.folder, name), { throwIfNoEntry: false })?.mtimeMs ?? 0);
  }

  private read(name: string): unknown {
    return parseJson(unlessGone(() => readFileSync(join(this.folder, name), "utf8")) ?? "");
  }

  /** A file of the last minute may be a call that waits, so it stays. */
  private makeRoom(): boolean {
    const files = this.names().map((name) => ({ name, age: this.ageOf(name) }));
    const isFull = files.length >= MAX_ASKS;
    const old = files.filter(({ age }) => age > (isFull ? 60_000 : KEEP_MS));
    for (const { name } of old) rmSync(join(this.folder, name), { force: true });
    return files.length - old.length < MAX_ASKS;
  }
}
