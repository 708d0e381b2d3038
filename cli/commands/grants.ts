import { SetupError } from "../../engine/errors.js";
import { describeGrant, localTime } from "../describe.js";
import { expectVerb, readCommandLine } from "../flags.js";
import { HOME_FLAGS, homeOf } from "../home.js";
import { printJson, styled, visible, wrapped } from "../terminal.js";

const USAGE = `Usage: mcpwatch grants [--json]
       mcpwatch grants revoke ID… | --all

Lists what people have allowed, or takes it back. Running guards follow at once.

Example:
  mcpwatch grants revoke g7d41c2aa`;

export function main(args: string[]): void {
  const { values, words } = readCommandLine(
    args,
    { ...HOME_FLAGS, json: { type: "boolean" }, all: { type: "boolean" } },
    USAGE,
  );
  const [verb, ...ids] = words;
  expectVerb(verb, "grants", "revoke");
  const { control } = homeOf(values);
  const grants = control.grants();
  if (verb === "revoke") {
    if (ids.length === 0 && !values.all) throw new SetupError("Name the grants to revoke, or give --all.");
    const unknown = ids.find((id) => !grants.some((grant) => id === grant.id || id === grant.event));
    if (unknown) throw new SetupError(`There is no grant ${JSON.stringify(unknown)}. "mcpwatch grants" lists them.`);
    for (const { id, event } of grants)
      if ((values.all || ids.includes(id) || ids.includes(event)) && control.revoke(id)) console.log(`Revoked ${id}.`);
  } else if (values.json) {
    printJson(grants);
  } else {
    const rows = grants.map(
      (grant) =>
        `${styled("bold", grant.id)}  ${styled("dim", `from the ${grant.by}, ${localTime(grant.time)}, event ${grant.event}`)}\n` +
        `${wrapped(`Grants ${describeGrant(grant)}.`, "  ")}\n${styled("dim", wrapped(visible(grant.reason), "  "))}`,
    );
    console.log(rows.join("\n\n") || "There are no grants.");
    const lostAt = control.grantsLostAt;
    if (lostAt)
      console.log(
        `\nGrants from before ${localTime(lostAt)} are void, because part of their record was lost.\n` +
          'Allow again what you still need, with "mcpwatch allow".',
      );
  }
}
