import { messageOf } from "../../engine/errors.js";
import { shown } from "../../engine/rules/wording.js";
import { FileError, JsonFile } from "../clients/json-file.js";
import type { Location } from "../clients/locations.js";
import { maskedWords } from "../clients/masking.js";
import { startOf } from "../clients/server-start.js";
import { identityOf, ownWords, readSettings, type Settings } from "../clients/servers.js";
import { liveOffer, type Offer, savedOffer, toolListIn } from "./offers.js";
import type { Report, Where } from "./report.js";
import { scratchHome } from "./scratch.js";
import { secretsInSettings, unguardedIn } from "./settings.js";
import { judgeOffers, type Source } from "./tools.js";

const SERVERS_AT_ONCE = 4;

interface Wanted {
  where: Where;
  get(home: string): Offer | Promise<Offer>;
}

/** Gathers the settings and the lists of tools that `mcpwatch scan` is to check, and checks them. */
export class Scanner {
  private readonly report: Report = { findings: [], unchecked: [], checked: { files: 0, servers: 0, tools: 0 } };
  private readonly files: Settings[] = [];
  private readonly wanted: Wanted[] = [];

  constructor(private readonly seconds: number) {}

  addFile(location: Location, isToolList = false): void {
    const where = { file: location.path };
    try {
      const json = JsonFile.read(location.path);
      const isSaved = isToolList || (location.isNamed && !location.client && toolListIn(json) !== undefined);
      if (isSaved) this.wanted.push({ where, get: () => savedOffer(json) });
      if (!isToolList && !(isSaved && json.root?.type === "array")) {
        const file = readSettings(location, json);
        this.report.findings = this.report.findings.concat(secretsInSettings(file));
        this.report.checked.servers += file.servers.length;
        this.files.push(file);
      }
      this.report.checked.files++;
    } catch (error) {
      this.noteUnchecked(where, error);
    }
  }

  addCommand(command: string[]): void {
    const where = { server: shown(maskedWords(command).join(" ")) };
    this.wanted.push({ where, get: (home) => liveOffer(command, home, { env: {}, seconds: this.seconds }) });
    this.report.checked.servers++;
  }

  /** A server that several clients have is started once. */
  addConfiguredServers(): void {
    const seen = new Set<string>();
    for (const { path, servers } of this.files) {
      for (const server of servers) {
        const { launch, fields, line, key } = server;
        if (!launch || ownWords(launch).length === 0 || fields.get("disabled")?.value === true) continue;
        if (seen.has(identityOf(server, launch))) continue;
        seen.add(identityOf(server, launch));
        const get = (home: string): Promise<Offer> => {
          const { command, ...surroundings } = startOf(server, launch);
          return liveOffer(command, home, { ...surroundings, seconds: this.seconds });
        };
        this.wanted.push({ where: { file: path, line, server: shown(key) }, get });
      }
    }
  }

  async finish(): Promise<Report> {
    this.report.findings = this.report.findings.concat(unguardedIn(this.files));
    if (this.wanted.length === 0) return this.report;
    const home = scratchHome();
    const sources: Source[] = [];
    for (let from = 0; from < this.wanted.length; from += SERVERS_AT_ONCE) {
      const batch = this.wanted.slice(from, from + SERVERS_AT_ONCE);
      for (const [at, outcome] of (await Promise.allSettled(batch.map(async ({ get }) => get(home)))).entries()) {
        if (outcome.status === "fulfilled") sources.push({ where: batch[at].where, offer: outcome.value });
        else this.noteUnchecked(batch[at].where, outcome.reason);
      }
    }
    judgeOffers(sources, home, this.report);
    return this.report;
  }

  private noteUnchecked(where: Where, error: unknown): void {
    const line = error instanceof FileError ? error.line : where.line;
    this.report.unchecked.push({ ...where, line, message: messageOf(error) });
  }
}
