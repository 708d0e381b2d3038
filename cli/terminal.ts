import { styleText } from "node:util";

export { visible } from "../engine/visible.js";

type Style = "bold" | "dim" | "green" | "red" | "yellow";

export function styled(style: Style, text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text;
}

/** Breaks a sentence into lines that fit a terminal, each with the indent. */
export function wrapped(text: string, indent: string): string {
  const lines = text.match(/\S.{0,90}(?=\s|$)|\S+/g) ?? [];
  return lines.map((line) => indent + line).join("\n");
}

export const figure = (count: number): string => count.toLocaleString("en-US");
export const counted = (count: number, noun: string): string => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

const UNSEEN = /[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
export const asEscapes = (text: string): string =>
  text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** JSON in which each character that could drive a terminal, or hide on it, is an escape. */
export function safeJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(UNSEEN, asEscapes);
}

export function printJson(value: unknown): void {
  console.log(safeJson(value, 2));
}
