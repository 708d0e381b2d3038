import { homedir } from "node:os";
import { join, resolve } from "node:path";
import * as z from "zod/mini";
import { SetupError } from "../errors.js";
import {
  type DECLARED,
  type Declaration,
  declarations,
  MODES,
  type Mode,
  type OptionName,
  snakeOf,
  variableOf,
} from "./declared.js";

interface ValueTypes {
  text: string;
  mode: Mode;
  switch: boolean;
  count: number;
  list: readonly string[];
}

type AllOptions = { -readonly [Name in keyof typeof DECLARED]: ValueTypes[(typeof DECLARED)[Name]["kind"]] };
export type Options = Partial<AllOptions>;
/** Options with every default filled in. */
export type Settings = Omit<AllOptions, "engine" | Unset> & Pick<Options, Unset>;
type Unset = {
  [Name in keyof typeof DECLARED]: (typeof DECLARED)[Name] extends { value: unknown } ? never : Name;
}[Exclude<keyof typeof DECLARED, "name" | "home" | "failOpen" | "engine">];

/** A proxy guards someone else's server for a person who is at hand, so it pins tools and asks. */
export const PROXY_DEFAULTS: Options = { pinTools: true, hold: "auto", askClient: true };

const VARIABLES = declarations.map(([name, declaration]) => [name, declaration, variableOf(name)] as const);

const splitList = (text: string): string[] => text.split(",").map((item) => item.trim());

/** Flags and variables arrive as text, so each kind also accepts its spelling as text. */
function readerOf({ kind, least = 0, most, choices }: Declaration): [z.ZodMiniType, string] {
  switch (kind) {
    case "text":
      return choices ? oneOf(choices) : [z.string().check(z.minLength(1)), "some text"];
    case "mode":
      return oneOf(MODES);
    case "switch":
      return [z.union([z.boolean(), z.stringbool()]), "true or false"];
    case "count": {
      const digits = z.pipe(z.string().check(z.regex(/^\s*\d+\s*$/)), z.transform(Number));
      const inRange = z.int().check(z.gte(least), z.lte(most ?? Number.MAX_SAFE_INTEGER));
      return [
        z.pipe(z.union([z.number(), digits]), inRange),
        `a whole number from ${least} ${most ? `to ${most}` : "up"}`,
      ];
    }
    case "list": {
      const items = z.union([z.array(z.string()), z.pipe(z.string(), z.transform(splitList))]);
      const withoutEmpty = z.transform((list: string[]) => list.filter(Boolean));
      return [z.pipe(items, withoutEmpty), "a list of globs, or globs with commas between"];
    }
  }
}

function oneOf(choices: readonly string[]): [z.ZodMiniType, string] {
  const isChoice = z.refine<string>((text) => choices.includes(text));
  return [z.string().check(z.trim(), z.toLowerCase(), isChoice), `one of ${choices.join(", ")}`];
}

/** The option of this name in any of its spellings (`denyTools`, `deny_tools`, `--deny-tools`). */
export function findOption(spelling: string): [OptionName, Declaration] | undefined {
  const wanted = snakeOf(spelling.replace(/^--/, "").replaceAll("-", "_"));
  return declarations.find(([known]) => snakeOf(known) === wanted);
}

/** Settings are JSON or YAML, where no shell expands the tilde. */
export const withHomeFolder = (path: string): string => path.replace(/^~(?=$|[\\/])/, homedir);

const readers = new Map<Declaration, ReturnType<typeof readerOf>>();

function read(declaration: Declaration, spelling: string, value: unknown): unknown {
  const [schema, allowed] = readers.get(declaration) ?? readerOf(declaration);
  readers.set(declaration, [schema, allowed]);
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new SetupError(
    `${spelling} must be ${allowed}${declaration.isSecret ? "" : `, not ${JSON.stringify(value)}`}.`,
  );
}

/** Checks options by any of their spellings, and gives them by name. */
export function readOptions(given: object): Options {
  const options: Record<string, unknown> = {};
  for (const [spelling, value] of Object.entries(given)) {
    const [name, declaration] = findOption(spelling) ?? [];
    if (!name || !declaration) {
      const known = declarations.map(([each]) => each).join(", ");
      throw new SetupError(`There is no option ${JSON.stringify(spelling)}. The options are ${known}.`);
    }
    if (value !== undefined && value !== null) options[name] = read(declaration, `The option ${spelling}`, value);
  }
  return options;
}

/** Given options beat `MCPWATCH_*` variables, which beat `fallbacks`. An empty variable counts as unset. */
export function resolveSettings(given: object, env: NodeJS.ProcessEnv, fallbacks: Options = {}): Settings {
  const options: Record<string, unknown> = readOptions(given);
  for (const [name, declaration, variable] of VARIABLES) {
    const text = env[variable];
    options[name] ??= text ? read(declaration, variable, text) : (fallbacks[name] ?? declaration.value);
  }
  const { name, home, enabled, mode, failOpen } = options as Options;
  const actualMode = enabled ? mode : "off";
  return {
    ...(options as Settings),
    name: name ?? "server",
    mode: actualMode as Mode,
    home: home ? resolve(withHomeFolder(home)) : join(homedir(), ".mcpwatch"),
    failOpen: failOpen ?? (actualMode === "observe" || actualMode === "off"),
  };
}
