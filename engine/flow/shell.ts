// Reads a command line far enough to tell which programs run, and on what. It is no shell: it expands no glob.

import { LimitError } from "../errors.js";

export interface Command {
  /** The program's base name, in lower case, after any `sudo`, `env` or assignments. */
  program: string;
  /** The program as it was written. */
  path: string;
  args: string[];
  /** The files after `<` and after `>`. */
  inputs: string[];
  outputs: string[];
  /** A here-document that it is given. */
  stdin?: string;
  /** Whether a pipe feeds it. */
  isPiped: boolean;
  /** Whether `docker exec` or its like runs it. */
  isInContainer?: boolean;
}

export const SHELLS = /^(?:(?:ba|z|da|k|a|fi|c|tc)?sh|powershell|pwsh|cmd|eval)$/;
export const INTERPRETERS = /^(?:python[\d.]*|node|deno|bun|ruby|perl|php|osascript)$/;
const WRAPPERS =
  /^(?:sudo|doas|env|nohup|time|timeout|xargs|command|builtin|exec|nice|busybox|then|do|else|if|while|!|\{)$/;
const MAX_NESTING = 6;
const MAX_COMMANDS = 10_000;
const MAX_WORDS = 100_000;

/** Each kind of token, in the order in which they are tried. `test` finds one's end without building a match. */
const TOKENS = Object.entries({
  bare: /(?!\d[<>])[^\s'"\\;&|<>()`$]+/y,
  space: /[ \t\r]+|\\\n|\$\{IFS\}|\$IFS\b/y,
  heredoc: /<<-?[ \t]*['"]?\w+['"]?/y,
  redirect: /<<<|\d?[<>]{1,2}&?|&>/y,
  separator: /\$\(|[;&|]{1,2}|[\n()`]/y,
  single: /'[^']*'?/y,
  double: /"/y,
  escaped: /\\[^\w.]?/y,
  other: /[\s\S]/y,
}).map(([kind, regex]) => ({ kind, regex }));

/** The token that starts at an offset. It ends at its regex's `lastIndex`. */
function tokenAt(text: string, at: number): (typeof TOKENS)[number] {
  for (let index = 0; ; index++) {
    TOKENS[index].regex.lastIndex = at;
    if (TOKENS[index].regex.test(text)) return TOKENS[index];
  }
}

function closingQuote(text: string, from: number): number {
  let at = from;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at;
}

/** Whether a word comes before the program: a wrapper, an assignment, or a wrapper's option or its value. */
const isPrefix = (words: string[], at: number): boolean =>
  WRAPPERS.test(words[at]) ||
  /^\w+=/.test(words[at]) ||
  (at > 0 && (/^-|^\d+[sm]?$/.test(words[at]) || /^-[ug]$/.test(words[at - 1])));

function programOf(path: string): string {
  // A backslash divides a Windows path, and anywhere else only hides a letter.
  const slashed = path.includes("\\") ? path.replaceAll("\\", /^(?:[a-z]:|\.)\\/i.test(path) ? "/" : "") : path;
  const name = slashed.slice(slashed.lastIndexOf("/") + 1).toLowerCase();
  return name.endsWith(".exe") ? name.slice(0, -".exe".length) : name;
}

function commandOf(
  words: string[],
  { inputs, outputs, isPiped }: Pick<Command, "inputs" | "outputs" | "isPiped">,
): Command {
  let first = 0;
  while (first < words.length - 1 && isPrefix(words, first)) first++;
  const isInContainer = words[first + 1] === "exec" && /^(?:docker|podman|kubectl)$/.test(words[first]);
  if (isInContainer) {
    const container = words.findIndex((word, at) => at > first + 1 && !word.startsWith("-"));
    first = Math.min(words.length - 1, words.includes("--") ? words.indexOf("--") + 1 : container + 1);
  }
  const path = words[first] ?? "";
  return { program: programOf(path), path, args: words.slice(first + 1), isInContainer, inputs, outputs, isPiped };
}

/** Every simple command in a line, with those inside `$(…)`, backticks and `sh -c`. */
export function parseShell(text: string, nesting = 0): Command[] {
  const commands: Command[] = [];
  const nested: { line: string; isInContainer?: boolean }[] = [];
  const heredocs: { marker: string; reader: number }[] = [];
  let words: string[] = [];
  let redirects = { inputs: [] as string[], outputs: [] as string[], isPiped: false };
  let word: string | undefined;
  const variables = new Map<string, string>();
  let room = 4 * text.length;
  const spend = (value: string | undefined): string | undefined => {
    room -= value?.length ?? 0;
    return value;
  };
  let target = words;
  const endWord = (): void => {
    if (word === undefined) return;
    // Variables that the line itself sets are put in, within a budget, since they can hide a program or a path.
    const expanded =
      word.includes("$") && room > 0
        ? word.replace(
            /\$(?:\{(\w+)\}|(\w+))/g,
            (whole, a, b) => (room > 0 ? spend(variables.get(a ?? b)) : undefined) ?? whole,
          )
        : word;
    const mayAssign = target === words && (words.length === 0 || words[0] === "export");
    if (mayAssign && /^\w+=/.test(expanded)) {
      const equals = expanded.indexOf("=");
      variables.set(expanded.slice(0, equals), expanded.slice(equals + 1));
    }
    if (target.push(expanded) > MAX_WORDS) throw new LimitError(MAX_WORDS, "words in a command");
    target = words;
    word = undefined;
  };
  const endCommand = (isPiped: boolean): void => {
    endWord();
    if (words.length + redirects.inputs.length + redirects.outputs.length > 0)
      commands.push(commandOf(words, redirects));
    if (commands.length > MAX_COMMANDS) throw new LimitError(MAX_COMMANDS, "commands");
    words = [];
    target = words;
    redirects = { inputs: [], outputs: [], isPiped };
  };

  for (let at = 0; at < text.length; ) {
    const { kind, regex } = tokenAt(text, at);
    const token = text.slice(at, regex.lastIndex);
    at += token.length;
    if (kind === "space") {
      endWord();
    } else if (kind === "heredoc") {
      heredocs.push({ marker: token.replace(/\W+/g, ""), reader: commands.length });
    } else if (kind === "redirect") {
      endWord();
      if (token !== "<<<") target = token.includes("<") ? redirects.inputs : redirects.outputs;
    } else if (kind === "separator") {
      endCommand(token === "|" || token === "|&");
      if (token !== "\n") continue;
      // A here-document is only text, unless a shell or an interpreter reads it.
      for (const { marker, reader } of heredocs.splice(0)) {
        const closing = new RegExp(`^\\t*${marker}$`, "gm");
        closing.lastIndex = at;
        const body = text.slice(at, closing.exec(text)?.index);
        at += body.length + marker.length;
        const readers = commands.slice(reader, reader + 4);
        if (readers.length > 0) readers[0].stdin = body;
        if (readers.some(({ program }) => SHELLS.test(program))) nested.push({ line: body });
        else readers.find(({ program }) => INTERPRETERS.test(program))?.args.push(body);
      }
    } else if (kind === "double") {
      const quoted = text.slice(at, closingQuote(text, at));
      at += quoted.length + 1;
      word = (word ?? "") + quoted.replace(/\\(["$`\\])/g, "$1");
      for (const [, dollar, tick] of quoted.matchAll(/(?<!\\)(?:\$\(([^)]*)|`([^`]*)`?)/g))
        nested.push({ line: dollar ?? tick });
    } else if (kind === "single") {
      word = (word ?? "") + token.replaceAll("'", "");
    } else {
      // A backslash before a letter is kept, since on Windows it divides a path.
      word = (word ?? "") + (kind === "escaped" ? token.slice(-1) : token);
    }
  }
  endCommand(false);

  for (const { program, args, isInContainer } of commands) {
    if (!SHELLS.test(program)) continue;
    const flag = args.findIndex((arg) => /^(?:-[a-z]*c|\/c|-command)$/i.test(arg));
    if (flag >= 0 || program === "eval") nested.push({ line: args.slice(flag + 1).join(" "), isInContainer });
  }
  if (nested.length > MAX_COMMANDS) throw new LimitError(MAX_COMMANDS, "commands");
  if (nested.length > 0 && nesting === MAX_NESTING) throw new LimitError(MAX_NESTING, "levels of shells");
  return commands.concat(
    nested.flatMap(({ line, isInContainer }) =>
      parseShell(line, nesting + 1).map((command) => (isInContainer ? { ...command, isInContainer } : command)),
    ),
  );
}
