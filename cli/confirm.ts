import { createInterface } from "node:readline/promises";
import { SetupError } from "../engine/errors.js";

/** Loosening the guard takes a person, and an agent's shell has no terminal. `what` is such as "A grant can only be made". */
export function expectPerson(what: string): void {
  if (!process.stdin.isTTY) throw new SetupError(`${what} at a terminal, by a person.`);
}

/** Undefined if the terminal is closed. */
export async function typedAnswer(question: string): Promise<string | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question(question).catch(() => undefined);
  terminal.close();
  return answer?.trim().toLowerCase();
}

export const isYes = (answer: string | undefined): boolean => answer === "y" || answer === "yes";

/** Asks for a yes. Without one, says that nothing was done and sets the exit code. */
export async function confirmed(purpose: string): Promise<boolean> {
  if (isYes(await typedAnswer(`\nType yes to ${purpose}: `))) return true;
  console.log("Nothing was changed.");
  process.exitCode = 1;
  return false;
}
