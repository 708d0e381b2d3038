import { existsSync } from "node:fs";
import { join } from "node:path";
import { AuditIndex, type Filter } from "../../dashboard/index/audit-index.js";
import { type Positions, verifyAudit } from "../../engine/audit/index.js";
import { codeOf, messageOf, SetupError } from "../../engine/errors.js";
import { resolveSettings } from "../../engine/options/resolve.js";
import { readFlags } from "../flags.js";
import { FILTER_FLAGS, filterOf, oneOf } from "../logs/filter.js";
import { FORMATS, type FormatName } from "../logs/formats.js";
import { catchUp, Listing } from "../logs/listing.js";
import { totalsReport, verifyReport } from "../logs/reports.js";
import { printJson } from "../terminal.js";

const USAGE = `Usage: mcpwatch logs [FILTER…] [--limit N] [--follow] [--json]
       mcpwatch logs export [FILTER…] [--format json|jsonl|csv|cef] [--follow]
       mcpwatch logs totals [FILTER…] [--json]
       mcpwatch logs verify [--json]

Shows the last 50 decisions of every guard of the home, or with --limit 0 all of them. -f or --follow goes on to show
new ones. export writes all that match. verify checks the hash chains, and exits with 1 if one is broken.

Filters:
  --search TEXT    Anywhere in a message, its reason or its names
  --since TIME     Such as 15m, 2h, 7d, 2027-01-04 or 2027-01-04T09:30
  --until TIME
  --server NAME
  --tool NAME
  --verdict allow|block|throttle
  --action allow|flag|redact|ask|throttle|block
  --rule ID
  --project NAME   Reported from other hosts
  --risky          Refused, or with a finding that is not low

Example:
  mcpwatch logs --verdict block --since 2h
  mcpwatch logs export --format csv --server github > github.csv`;

const DEFAULT_LIMIT = 50;
const COMMON_FLAGS = { home: { type: "string" }, json: { type: "boolean" } } as const;
const LISTING_FLAGS = {
  ...COMMON_FLAGS,
  ...FILTER_FLAGS,
  follow: { type: "boolean", short: "f" },
  limit: { type: "string", short: "n" },
  format: { type: "string" },
} as const;
const FLAGS = {
  list: LISTING_FLAGS,
  export: LISTING_FLAGS,
  totals: { ...COMMON_FLAGS, ...FILTER_FLAGS },
  verify: COMMON_FLAGS,
};

const isFiltered = (filter: Filter): boolean => Object.values(filter).some((value) => value !== undefined);

/** The chains can be checked without the database, which only adds what it has seen. */
function seenByIndex(home: string): Positions {
  if (!existsSync(join(home, "mcpwatch.db"))) return {};
  try {
    const index = new AuditIndex(home);
    const positions = index.positions();
    index.close();
    return positions;
  } catch (error) {
    console.error(`mcpwatch: The files are checked without their index. ${messageOf(error)}`);
    return {};
  }
}

function verify(home: string, asJson: boolean): void {
  const result = verifyAudit(home, seenByIndex(home));
  if (asJson) printJson(result);
  else console.log(verifyReport(result));
  process.exitCode = result.ok ? 0 : 1;
}

function formatOf({ format, json, follow }: Record<string, unknown>, isExport: boolean): FormatName {
  const name = oneOf("format", format, Object.keys(FORMATS) as FormatName[]) ?? (json || isExport ? "json" : "text");
  // An array that never ends would be no JSON.
  return follow && name === "json" ? "jsonl" : name;
}

function limitOf({ limit }: Record<string, unknown>, isExport: boolean): number {
  if (limit === undefined) return isExport ? 0 : DEFAULT_LIMIT;
  if (/^\d{1,8}$/.test(String(limit))) return Number(limit);
  throw new SetupError(`--limit takes a whole number, and not ${JSON.stringify(limit)}.`);
}

export async function main(args: string[]): Promise<void> {
  const command = Object.hasOwn(FLAGS, args[0]) ? (args[0] as keyof typeof FLAGS) : undefined;
  const { values, words } = readFlags(args.slice(command ? 1 : 0), FLAGS[command ?? "list"], () => USAGE);
  if (words.length > 0) {
    throw new SetupError(
      `mcpwatch logs takes no argument ${JSON.stringify(words[0])}. One of export, totals and verify may come first, and --search looks for a text.`,
    );
  }
  const { home, auditMegabytes } = resolveSettings({ home: values.home }, process.env);
  process.stdout.on("error", (error) => {
    // A reader such as `head` has seen enough.
    if (codeOf(error) === "EPIPE") process.exit();
    throw new SetupError(`The output cannot be written: ${messageOf(error)}.`);
  });
  if (command === "verify") return verify(home, values.json === true);

  const filter = filterOf(values);
  const format = formatOf(values, command === "export");
  const limit = limitOf(values, command === "export");
  const index = new AuditIndex(home, { auditMegabytes });
  await catchUp(index);
  if (command === "totals") {
    const totals = isFiltered(filter) ? index.breakdown(filter) : index.totals();
    if (values.json) printJson(totals);
    else console.log(totalsReport(totals));
  } else {
    const listing = new Listing(index, filter, FORMATS[format]);
    if (limit > 0) listing.keepLast(limit);
    await (values.follow ? listing.follow(home) : listing.writeAll());
    if (listing.count === 0 && format === "text")
      console.log(index.lastId > 0 ? "No message matches." : `No guard has recorded anything in ${home} yet.`);
  }
  index.close();
}
