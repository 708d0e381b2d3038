// The settings that a central dashboard may change, and the file in which a home keeps the last good ones.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { unlessGone } from "../audit/format.js";
import { SetupError } from "../errors.js";
import { parseJson } from "../json.js";
import { MODES } from "../options/declared.js";
import { Globs } from "../options/globs.js";
import { findOption, type Settings } from "../options/resolve.js";
import { destinationOf } from "./destination.js";
import { listOf, REPORT_FORMAT } from "./messages.js";

const LIVE_NAMES = ["mode", "denyTools", "allowTools", "ruleActions", "killSwitch"] as const;
export type LiveName = (typeof LIVE_NAMES)[number];

const MOST_GLOBS = 200;

/** What is left out stays as each host has it. */
export function liveSettingsSchema() {
  const glob = z.string().check(z.minLength(1), z.maxLength(200));
  const ruleAction = z.strictObject({ rule: glob, action: z.enum(["deny", "prompt", "flag", "off"]) });
  return z.strictObject({
    mode: z.optional(z.enum(MODES)),
    denyTools: z.optional(listOf(glob, MOST_GLOBS)),
    allowTools: z.optional(listOf(glob, MOST_GLOBS)),
    ruleActions: z.optional(listOf(ruleAction, MOST_GLOBS)),
  });
}
export type LiveSettings = z.infer<ReturnType<typeof liveSettingsSchema>>;

export interface Orders {
  killSwitch: boolean;
  settings: LiveSettings;
}

export const NO_ORDERS: Orders = { killSwitch: false, settings: {} };

export const ordersPath = (folder: string): string => join(folder, "settings.json");

export const storedText = (orders: Orders): string => JSON.stringify({ v: REPORT_FORMAT, ...orders });

export const readStored = (folder: string): string | undefined =>
  unlessGone(() => readFileSync(ordersPath(folder), "utf8"));

/** Undefined for a text that is damaged, or of another version. */
export function ordersIn(text: string): Orders | undefined {
  const schema = z.object({ v: z.literal(REPORT_FORMAT), killSwitch: z.boolean(), settings: liveSettingsSchema() });
  return schema.safeParse(parseJson(text)).data;
}

/** The kill switch is locked only by its own name, so that `*` does not take the emergency stop away by accident. */
export function lockedNames({ lockedOptions }: Settings): LiveName[] {
  return lockedOptions.flatMap((written) => {
    const glob = written.replace(/[-_]/g, "").replace(/^builtins$/i, "ruleActions");
    const globs = new Globs([glob]);
    const named = LIVE_NAMES.filter((name) => globs.matches(name) && (name !== "killSwitch" || !/[*?]/.test(glob)));
    // Any other option is out of the dashboard's reach as it is.
    if (named.length > 0 || findOption(written)) return findOption(written)?.[0] === "enabled" ? ["mode"] : named;
    throw new SetupError(
      `lockedOptions names no setting in ${JSON.stringify(written)}. The settings are ${LIVE_NAMES.join(", ")}.`,
    );
  });
}

/** The central kill switch as it is stored now. A guard takes it in only when a message comes. */
export function isKilledCentrally(settings: Settings): boolean {
  const folder = destinationOf(settings)?.folder;
  if (folder === undefined || lockedNames(settings).includes("killSwitch")) return false;
  return ordersIn(readStored(folder) ?? "")?.killSwitch ?? false;
}
