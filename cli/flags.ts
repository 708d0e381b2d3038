import { type ParseArgsConfig, parseArgs } from "node:util";
import { messageOf, SetupError } from "../engine/errors.js";
import { declarations, flagOf, MODES } from "../engine/options/declared.js";
import { type Options, readOptions } from "../engine/options/resolve.js";

type FlagConfig = NonNullable<ParseArgsConfig["options"]>;

export interface Parsed {
  values: Record<string, unknown>;
  /** What follows the flags. */
  words: string[];
}

/** Reads a command's flags. On `--help` it prints the help and exits. */
export function readFlags(args: string[], flags: FlagConfig, help: () => string): Parsed {
  const options: FlagConfig = { ...flags, help: { type: "boolean", short: "h" } };
  // The flags end at `--` or at the first plain word, so that a wrapped command keeps its own.
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true });
  const end = tokens.find(({ kind }) => kind !== "option");
  const unknown = tokens.find(
    (token) =>
      token.kind === "option" && token.index < (end?.index ?? args.length) && !Object.hasOwn(options, token.name),
  );
  if (unknown?.kind === "option") {
    const known = Object.keys(options).map((flag) => `--${flag}`);
    throw new SetupError(`There is no option ${unknown.rawName}. The options are ${known.join(", ")}.`);
  }
  try {
    const { values } = parseArgs({ args: args.slice(0, end?.index), options });
    if (values.help) {
      console.log(help());
      process.exit(0);
    }
    return { values, words: end ? args.slice(end.index + (end.kind === "positional" ? 0 : 1)) : [] };
  } catch (error) {
    throw new SetupError(messageOf(error));
  }
}

/** As `readFlags`, for a command that wraps none, so that flags may also follow its words. */
export function readCommandLine(args: string[], flags: FlagConfig, usage: string): Parsed {
  const all: Parsed = { values: {}, words: [] };
  for (let rest = args; rest.length > 0; ) {
    const { values, words } = readFlags(rest, flags, () => usage);
    for (const [flag, value] of Object.entries(values))
      all.values[flag] = Array.isArray(value) ? [...((all.values[flag] as string[]) ?? []), ...value] : value;
    all.words.push(...words.slice(0, 1));
    rest = words.slice(1);
  }
  return all;
}

export function oneWord([word, ...others]: string[], command: string, what: string): string {
  if (word === undefined || others.length > 0) throw new SetupError(`mcpwatch ${command} takes one argument: ${what}.`);
  return word;
}

const guardOptions = declarations.filter(([name]) => name !== "engine" && name !== "timeoutMs");
const VALUE_NAMES = { text: "TEXT", mode: MODES.join("|"), switch: "true|false", count: "N", list: "GLOB,…" };

function optionsHelp(): string {
  const rows = guardOptions.map(
    ([name, { kind, summary, choices }]) =>
      `  --${flagOf(name)} ${choices?.join("|") ?? VALUE_NAMES[kind]}\n      ${summary}`,
  );
  return `Options (each is also a variable, such as MCPWATCH_MODE):\n${rows.join("\n")}`;
}

/** Reads the flags that every guard takes. A list may be given several times, and a switch without its value. */
export function readGuardFlags(
  args: string[],
  usage: string,
  ownFlags: FlagConfig = {},
): Parsed & { options: Options } {
  // As an adapter starts its engine.
  if (args.length === 0) return { options: {}, values: {}, words: [] };
  const flags: FlagConfig = {};
  for (const [name, { kind }] of guardOptions) flags[flagOf(name)] = { type: "string", multiple: kind === "list" };
  const switches = guardOptions.filter(([, { kind }]) => kind === "switch").map(([name]) => `--${flagOf(name)}`);
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const isBare = (at: number): boolean =>
    at < end && switches.includes(args[at]) && (args[at + 1] ?? "-").startsWith("-");
  const spelledOut = args.map((arg, at) => (isBare(at) ? `${arg}=true` : arg));
  const { values, words } = readFlags(spelledOut, { ...flags, ...ownFlags }, () => `${usage}\n\n${optionsHelp()}`);
  const given = Object.entries(values)
    .filter(([flag]) => !(flag in ownFlags))
    .map(([flag, value]) => [`--${flag}`, Array.isArray(value) ? value.join() : value]);
  return { options: readOptions(Object.fromEntries(given)), values, words };
}

export function expectNoWords(words: string[], command: string): void {
  if (words.length > 0) throw new SetupError(`mcpwatch ${command} takes no argument ${JSON.stringify(words[0])}.`);
}

/** For a command that lists, and has one other thing to do. */
export function expectVerb(given: string | undefined, command: string, verb: string): void {
  if (given !== undefined && given !== verb)
    throw new SetupError(`mcpwatch ${command} has no command ${JSON.stringify(given)}; its one command is ${verb}.`);
}
