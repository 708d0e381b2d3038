import { randomBytes } from "node:crypto";
import * as z from "zod/mini";
import { messageOf, SetupError } from "../errors.js";
import { asStore } from "../state/file-store.js";
import type { Ledger } from "../state/ledger.js";
import type { Store } from "../state/store.js";
import { covers, type Found, type Grant, grantSchema, type Occasion } from "./grant.js";

const FORMAT = 1;
/** An answer is asked for while its call can be retried, which is for an hour. */
const ANSWER_MS = 2 * 3_600_000;
export const EVERY_SESSION = "*";

const entrySchema = () =>
  z.object({
    v: z.literal(FORMAT),
    time: z.string(),
    kill: z.optional(z.boolean()),
    grant: z.optional(grantSchema()),
    revoke: z.optional(z.string()),
    /** A claim on a grant for one call. Of several, the first in the ledger wins. */
    use: z.optional(z.object({ grant: z.string(), claim: z.string() })),
    /** The event of a call that a person has refused. */
    deny: z.optional(z.string()),
    reset: z.optional(z.object({ session: z.string(), epoch: z.string() })),
    /** Some of the ledger before this was lost. That may have ended any of its grants, so none counts. */
    lost: z.optional(z.literal(true)),
  });
type Entry = z.infer<ReturnType<typeof entrySchema>>;
type Fields = Omit<Entry, "v" | "time">;

const newId = (): string => randomBytes(4).toString("hex");
const stamped = (fields: Fields): Entry => ({ v: FORMAT, time: new Date().toISOString(), ...fields });
const endOf = ({ expires }: Grant): number | undefined => expires && expires + ANSWER_MS;

class Decisions {
  killedAt: string | undefined;
  lostAt: string | undefined;
  readonly grants = new Map<string, Grant>();
  readonly claims = new Set<string>();
  readonly answers = new Map<string, "allow" | "deny">();
  /** The last reset of each session. */
  readonly resets = new Map<string, Entry>();

  /** Without its reset, a session would go back to its old name, and lose the taint that it has gained since. */
  get survivors(): Entry[] {
    const kill: Entry[] = this.killedAt ? [{ v: FORMAT, time: this.killedAt, kill: true }] : [];
    return [...kill, ...this.resets.values()];
  }

  apply(entry: Entry): void {
    const { time, kill, grant, revoke, use, deny, reset, lost } = entry;
    if (kill !== undefined) this.killedAt = kill ? (this.killedAt ?? time) : undefined;
    if (grant) {
      this.grants.set(grant.id, grant);
      this.answers.set(grant.event, "allow");
    }
    if (revoke) this.grants.delete(revoke);
    if (use && this.grants.delete(use.grant)) this.claims.add(use.claim);
    if (deny) {
      this.answers.set(deny, "deny");
      for (const { id, event } of this.grants.values()) if (event === deny) this.grants.delete(id);
    }
    if (reset?.session === EVERY_SESSION) this.resets.clear();
    if (reset) this.resets.set(reset.session, entry);
    if (lost) {
      this.grants.clear();
      this.lostAt = time;
    }
  }
}

/** What people have decided for all the guards of a store: the kill switch, grants, answers, and resets of sessions. */
export class Control {
  readonly store: Store;
  readonly home: string;
  private decisions = new Decisions();
  private readonly ledger: Ledger;
  /** Beside a remote store, the home's own switch still stops its guards: it works when that store does not. */
  private readonly local: Control | undefined;

  /** Takes what `openStore` gives, or the path of a home. */
  constructor(store: Store | string) {
    this.store = asStore(store);
    this.home = this.store.home;
    this.local = this.store.isRemote ? new Control(this.home) : undefined;
    let schema: ReturnType<typeof entrySchema> | undefined;
    this.ledger = this.store.ledger("control", {
      apply: (line) => {
        schema ??= entrySchema();
        const entry = schema.safeParse(line).data;
        if (entry) this.decisions.apply(entry);
      },
      clear: () => {
        this.decisions = new Decisions();
      },
      survivors: () => this.decisions.survivors,
      afterLoss: () => [stamped({ lost: true })],
    });
  }

  get isKilled(): boolean {
    return this.killedAt !== undefined;
  }

  /** When the kill switch was turned on, if it is on. Like every public question here, this looks for news first. */
  get killedAt(): string | undefined {
    const here = this.local?.killedAt;
    if (here !== undefined) return here;
    this.ledger.catchUp();
    return this.decisions.killedAt;
  }

  /** As of the last look, for when another fails. */
  get wasKilled(): boolean {
    return this.decisions.killedAt !== undefined;
  }

  setKilled(kill: boolean): void {
    if (!kill && this.local?.isKilled) this.local.setKilled(false);
    try {
      this.write({ kill });
    } catch (error) {
      if (!kill || this.local === undefined) throw error;
      this.local.setKilled(true);
      throw new SetupError(`${messageOf(error)}. The kill switch is now on for this home's guards only.`);
    }
  }

  /** Those that are still in force. */
  grants(now = Date.now()): Grant[] {
    this.ledger.catchUp();
    return [...this.decisions.grants.values()].filter(({ expires }) => expires === undefined || expires > now);
  }

  /** When damage to the ledger last made every grant void, if it ever has. */
  get grantsLostAt(): string | undefined {
    this.ledger.catchUp();
    return this.decisions.lostAt;
  }

  grant(terms: Omit<Grant, "id" | "time">): Grant {
    const grant = { id: `g${newId()}`, ...terms, time: new Date().toISOString() };
    this.write({ grant }, endOf(grant));
    return grant;
  }

  /** Whether there was such a grant. */
  revoke(id: string): boolean {
    const exists = this.grants().some((grant) => grant.id === id);
    if (exists) this.write({ revoke: id });
    return exists;
  }

  /** For each finding, a grant that covers it. One that lasts is taken before one that would be used up. */
  grantsFor(occasion: Occasion, findings: Found[]): (Grant | undefined)[] {
    const grants = this.grants().sort((a, b) => Number(a.kind === "once") - Number(b.kind === "once"));
    return findings.map((found) => grants.find((grant) => covers(grant, occasion, found)));
  }

  /** Uses up a grant for one call, and says whether this engine was the first to do so. */
  claim(grant: Grant): boolean {
    const claim = newId();
    this.write({ use: { grant: grant.id, claim } }, endOf(grant));
    return this.decisions.claims.delete(claim);
  }

  deny(event: string): void {
    // A refusal also ends the event's grants, so it must last as long as they would.
    const endsGrant = this.grants().some((grant) => grant.event === event);
    this.write({ deny: event }, endsGrant ? undefined : Date.now() + ANSWER_MS);
  }

  answerTo(event: string): "allow" | "deny" | undefined {
    this.ledger.catchUp();
    return this.decisions.answers.get(event);
  }

  /** Makes a session, or every one, start afresh. Its state is not deleted: it gets a new name, and expires. */
  reset(session: string): void {
    this.write({ reset: { session, epoch: newId() } });
  }

  /** What a session's state has in its name since its last reset, as of the last look. */
  epochOf(session: string): string {
    const { resets } = this.decisions;
    return resets.size === 0 ? "" : ((resets.get(session) ?? resets.get(EVERY_SESSION))?.reset?.epoch ?? "");
  }

  private write(fields: Fields, until?: number): void {
    this.ledger.append([stamped(fields)], until);
  }
}
