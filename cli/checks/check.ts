import { type Configuration, readConfiguration } from "../../engine/options/configuration.js";
import { type Options, resolveSettings } from "../../engine/options/resolve.js";

export interface Result {
  status: "ok" | "warning" | "failed";
  message: string;
}

/** A check that throws has failed, with the error's message. */
export type Check = (options: Options) => Result[] | Promise<Result[]>;

export const ok = (message: string): Result => ({ status: "ok", message });
export const warning = (message: string): Result => ({ status: "warning", message });
export const failed = (message: string): Result => ({ status: "failed", message });

export const homeOf = (options: Options): string => resolveSettings(options, process.env).home;

/** Undefined after a mistake, which `checkPolicy` reports. */
export function configurationOf(options: Options): Configuration | undefined {
  try {
    return readConfiguration(options, process.env);
  } catch {
    return undefined;
  }
}
