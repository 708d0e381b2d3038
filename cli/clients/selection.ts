// Which settings a command works on, and how it speaks of them.
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { resolve, sep } from "node:path";
import { SetupError } from "../../engine/errors.js";
import { type Parsed, readCommandLine } from "../flags.js";
import { visible } from "../terminal.js";
import { FileError } from "./json-file.js";
import { CLIENTS, knownLocations, type Location, PROJECT_FILES, thisMachine } from "./locations.js";
import { readSettings, type Settings } from "./servers.js";

export interface Unreadable extends Location {
  error: FileError;
}

export const CLIENT_HELP = `  --client NAME  Only this client: ${Object.keys(CLIENTS).join(", ")}. May be repeated.`;

/** Reads flags before, between and after the files: `install FILE --dry-run` must not write. */
export function readFileFlags(args: string[], flags: Parameters<typeof readCommandLine>[1], usage: string): Parsed {
  return readCommandLine(args, { ...flags, client: { type: "string", multiple: true } }, usage);
}

const realPathOf = ({ path }: Location): string => (existsSync(path) ? realpathSync(path) : path);

/** Two clients may read one file through a link, and the working folder may be the user's home. */
function distinct(locations: Location[]): Location[] {
  const paths = locations.map(realPathOf);
  return locations.filter((_, at) => paths.indexOf(paths[at]) === at);
}

function namedLocation(path: string, known: Location[]): Location {
  const [client, file] = PROJECT_FILES.find(([, ending]) => path.endsWith(sep + ending)) ?? [];
  const guessed = { client, project: file && path.slice(0, -file.length - 1) };
  return { ...guessed, ...known.find((location) => location.path === path), path, isNamed: true };
}

/** The named files and those of the named clients. With neither, every file that is found. */
export function chooseLocations({ values, words }: Parsed): Location[] {
  const clients = ((values.client as string[] | undefined) ?? []).flatMap((list) => list.split(","));
  const unknown = clients.find((client) => !Object.hasOwn(CLIENTS, client));
  if (unknown !== undefined) {
    const names = Object.keys(CLIENTS).join(", ");
    throw new SetupError(`There is no client ${JSON.stringify(unknown)}. The clients are ${names}.`);
  }
  const known = knownLocations(thisMachine()).filter(({ path }) => existsSync(path));
  const isWanted = ({ client = undefined }: Location): boolean =>
    clients.length + words.length === 0 || clients.includes(client ?? "");
  return distinct([...words.map((file) => namedLocation(resolve(file), known)), ...known.filter(isWanted)]);
}

export const allLocations = (): Location[] => chooseLocations({ values: {}, words: [] });

/** One bad file does not keep the others from being read. */
export function readAll(locations: Location[]): { files: Settings[]; unreadable: Unreadable[] } {
  const files: Settings[] = [];
  const unreadable: Unreadable[] = [];
  for (const location of locations) {
    try {
      files.push(readSettings(location));
    } catch (error) {
      if (!(error instanceof FileError)) throw error;
      unreadable.push({ ...location, error });
    }
  }
  return { files, unreadable };
}

export function shortPath(path: string, line?: number): string {
  const short = path.startsWith(homedir() + sep) ? `~${path.slice(homedir().length)}` : path;
  return visible(line === undefined ? short : `${short}:${line}`);
}

export function titleOf({ client, path }: Location, line?: number): string {
  return client ? `${CLIENTS[client]} (${shortPath(path, line)})` : shortPath(path, line);
}
