import { ContentMemory } from "../flow/content-memory.js";
import { DestinationMemory } from "../flow/destination-memory.js";
import { RequestMemory } from "../flow/request-memory.js";
import { SecretMemory } from "../flow/secret-memory.js";
import type { Exposure } from "../flow/source.js";
import { TrailMemory } from "../flow/trail-memory.js";
import { ToolNames } from "../tools/names.js";
import type { Hasher } from "./hasher.js";
import type { Journal } from "./journal.js";

/** What the names of a session's streams start with. */
export const stemOf = (id: string, epoch: string): string => (epoch ? `${id}-${epoch}` : id);

/** What a session has read, through whichever server. Each part has its own stream, read only when needed. */
export class Taint {
  readonly content: Record<Exposure, ContentMemory>;
  readonly secrets: SecretMemory;
  readonly personal: SecretMemory;
  readonly requests: RequestMemory;
  readonly toolNames: ToolNames;
  readonly destinations: DestinationMemory;
  readonly trails: TrailMemory;

  constructor(
    journal: Journal,
    hasher: Hasher,
    /** A keyed hash, because a session may be named by a credential. */
    readonly id: string,
    /** Changes when a person resets the session. */
    readonly epoch: string,
  ) {
    const stem = stemOf(id, epoch);
    const content = (exposure: Exposure) => new ContentMemory(journal, `${stem}.${exposure}`, hasher);
    this.content = { public: content("public"), private: content("private"), mixed: content("mixed") };
    this.secrets = new SecretMemory(journal, `${stem}.secrets`, hasher);
    this.personal = new SecretMemory(journal, `${stem}.personal`, hasher);
    this.requests = new RequestMemory(journal, `${stem}.requests`, hasher);
    this.toolNames = new ToolNames(journal, `${id}.tools`, hasher);
    this.destinations = new DestinationMemory(journal, `${stem}.destinations`);
    this.trails = new TrailMemory(journal, `${stem}.trails`, hasher);
  }

  get bytes(): number {
    const { content, secrets, personal, requests, toolNames, destinations, trails } = this;
    const text = content.public.bytes + content.private.bytes + content.mixed.bytes;
    return text + secrets.bytes + personal.bytes + requests.bytes + toolNames.bytes + destinations.bytes + trails.bytes;
  }
}
