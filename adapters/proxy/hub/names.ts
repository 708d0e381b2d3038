// Tools, prompts and tasks are known to the client by their server's name, two underscores, and their own.
import type { Edit } from "../../../engine/scan/edits.js";
import { META, type Message } from "./message.js";

const SEPARATOR = "__";
const RELATED_TASK = `${META}related-task`;
/** A search for these spares a long result a second walk. An escape could spell the key too. */
const TASK_SIGNS = ["taskId", "\\u00"].map((sign) => Buffer.from(sign));
const SHORT_LINE_BYTES = 512;

export const prefixed = (server: string, name: string): string => `${server}${SEPARATOR}${name}`;

/** A server's name has no two underscores and ends in none, so the first pair is the separator. */
export function unprefixed(name: string): { server: string; own: string } | undefined {
  const at = name.indexOf(SEPARATOR);
  return at < 0 ? undefined : { server: name.slice(0, at), own: name.slice(at + SEPARATOR.length) };
}

function renameTasks(message: Message, rename: (taskId: string) => string): Edit[] {
  const { body, meta } = message;
  const edits: Edit[] = [];
  for (const holder of [body, body.child("task"), meta.child(RELATED_TASK)]) {
    const taskId = holder.text("taskId");
    if (taskId !== undefined) edits.push(...holder.replace("taskId", JSON.stringify(rename(taskId))));
  }
  return edits;
}

export function tasksForClient(message: Message, server: string): Edit[] {
  const { line } = message;
  const mayHaveTask = line.length < SHORT_LINE_BYTES || TASK_SIGNS.some((sign) => line.includes(sign));
  return mayHaveTask ? renameTasks(message, (taskId) => prefixed(server, taskId)) : [];
}

export const tasksForServer = (message: Message, server: string): Edit[] =>
  renameTasks(message, (taskId) => {
    const parts = unprefixed(taskId);
    return parts?.server === server ? parts.own : taskId;
  });
