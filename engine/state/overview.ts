// What the sessions of a home remember, for a person to look at.
import type { Control } from "../control/control.js";
import { type Remembered, readSource } from "../flow/source.js";
import type { Settings } from "../options/resolve.js";
import { Caller } from "./caller.js";
import type { Journal } from "./journal.js";
import { serverIdOf } from "./sessions.js";
import { stemOf } from "./taint.js";

/** The streams whose records start with a source, and what a person calls each. */
const KINDS = {
  public: "untrusted",
  private: "private",
  mixed: "private and untrusted",
  secrets: "secret",
  personal: "personal data",
};

export interface SessionOverview {
  session: string;
  /** What it has read and still remembers, newest first. */
  taint: { kind: string; source: string; server: string; reads: number; expires: string }[];
  /** The servers at which its risk score is not nothing. */
  scores: { server: string; score: number }[];
}

function taintOf(journal: Journal, stem: string, names: Set<string>, now: number): SessionOverview["taint"] {
  const found = new Map<string, Remembered & { kind: string; reads: number }>();
  for (const [stream, kind] of Object.entries(KINDS)) {
    if (!names.has(`${stem}.${stream}`)) continue;
    const note = (source: Remembered): void => {
      const key = `${kind} ${source.origin}`;
      found.set(key, { ...source, kind, reads: (found.get(key)?.reads ?? 0) + 1 });
    };
    journal.stream(`${stem}.${stream}`, (record) => note(readSource(record))).catchUp(now);
  }
  return [...found.values()]
    .sort((a, b) => b.expires - a.expires)
    .map(({ kind, label, server, reads, expires }) => ({
      kind,
      source: label,
      server,
      reads,
      expires: new Date(expires).toISOString(),
    }));
}

/** `servers` are names that scores may be kept under, since the state holds only a hash of each. */
export function overviewOf(settings: Settings, control: Control, servers: string[] = []): SessionOverview[] {
  // Any question brings the resets up to date.
  control.grants();
  const { hasher } = control.store;
  const journal = control.store.journal(1000 * settings.taintSeconds);
  const names = new Set(journal.names());
  const callers = new Map<string, string[]>();
  for (const name of names) {
    const [, id, stream] = /^(local|[\da-f]{24})(?:-\w+)?\.(.+)/.exec(name) ?? [];
    if (id === undefined || !name.startsWith(`${stemOf(id, control.epochOf(id))}.`)) continue;
    callers.set(id, [...(callers.get(id) ?? []), ...(stream.startsWith("calls-") ? [name] : [])]);
  }
  const now = Date.now();
  const sessions = [...callers].map(([session, streams]) => {
    const taint = taintOf(journal, stemOf(session, control.epochOf(session)), names, now);
    const known = new Set([...servers, ...taint.map(({ server }) => server)]);
    const scores = streams.map((name) => {
      const caller = new Caller(journal, name);
      caller.catchUp(now);
      const id = name.slice(name.lastIndexOf("-") + 1);
      return {
        server: [...known].find((server) => serverIdOf(hasher, server) === id) ?? id,
        score: Math.round(caller.score(now)),
      };
    });
    return { session, taint, scores: scores.filter(({ score }) => score > 0) };
  });
  journal.close();
  return sessions.filter(({ taint, scores }) => taint.length + scores.length > 0);
}
