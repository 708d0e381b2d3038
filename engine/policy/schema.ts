// The shape of the policy file. The same schema checks a file and, as JSON Schema, helps an editor.
import * as z from "zod/mini";
import { type Declaration, declarations, MODES } from "../options/declared.js";

export const POLICY_FORMAT = 1;
const TOOL_CLASSES = ["untrusted-source", "private-source", "outbound", "consequential", "local-write"] as const;
export type ToolClass = (typeof TOOL_CLASSES)[number];

const about = <Schema extends z.ZodMiniType>(description: string, schema: Schema) =>
  z.optional(schema).check(z.describe(description));
const oneOrMore = <Schema extends z.ZodMiniType>(item: Schema) => z.union([item, z.array(item).check(z.minLength(1))]);

/** The file is read with every scalar as text, so that `1.10` and `off` stay as typed. An editor sees numbers. */
function sections(scalar: z.ZodMiniType<string>) {
  const text = z.string().check(z.minLength(1));
  const globs = oneOrMore(text);
  const action = z.enum(["allow", "deny", "prompt"]);
  const server = about("Globs of server names. Left out, every server.", globs);
  return {
    default: about("What happens to a tool call that no rule matches.", action),
    rules: about(
      "The first rule that matches a tool call decides.",
      z.array(
        z.strictObject({
          name: about("What refusals call this rule.", text),
          server,
          tool: about("Globs of tool names. Left out, every tool.", globs),
          arguments: about("Globs for the values of arguments, by name.", z.record(z.string(), oneOrMore(scalar))),
          paths: about(
            "A call is denied if it names a path outside `allow`, or inside `deny`.",
            z.strictObject({ allow: z.optional(globs), deny: z.optional(globs) }),
          ),
          action: about("A rule with `paths` may leave this out, and later rules then decide.", action),
          reason: about("A few words for the person who is refused or asked.", text),
        }),
      ),
    ),
    classes: about(
      "What tools are, where their names mislead.",
      z.array(z.strictObject({ server, tool: globs, class: oneOrMore(z.enum(TOOL_CLASSES)) })),
    ),
    builtins: about(
      "Another action for built-in rules, by glob of their ids.",
      z.record(z.string(), z.enum(["deny", "prompt", "flag", "off"])),
    ),
    patterns: about(
      "Your own regular expressions, in RE2's syntax.",
      z.array(
        z.strictObject({
          name: text,
          regex: text,
          in: z.enum(["calls", "results"]),
          action: z.enum(["deny", "prompt", "redact", "flag"]),
        }),
      ),
    ),
    servers: about(
      "The servers that `mcpwatch start` runs.",
      z.record(
        z.string(),
        z.strictObject({
          command: text,
          args: z.optional(z.array(scalar)),
          env: z.optional(z.record(z.string(), scalar)),
          cwd: z.optional(text),
        }),
      ),
    ),
  };
}

export const sectionsSchema = () => z.strictObject(sections(z.string()));
export type Sections = z.infer<ReturnType<typeof sectionsSchema>>;

export const fileOptions = declarations.filter(([, { isBeforePolicy }]) => !isBeforePolicy);

function optionSchema({ kind, choices, least = 0, most = Number.MAX_SAFE_INTEGER }: Declaration): z.ZodMiniType {
  if (kind === "mode" || choices) return z.enum(choices ?? MODES);
  if (kind === "count") return z.int().check(z.gte(least), z.lte(most));
  return kind === "switch" ? z.boolean() : kind === "list" ? z.union([z.array(z.string()), z.string()]) : z.string();
}

export function policyJsonSchema(): object {
  const scalar = z.union([z.string(), z.number(), z.boolean()]) as unknown as z.ZodMiniType<string>;
  const options = fileOptions.map(([name, declared]) => [name, about(declared.summary, optionSchema(declared))]);
  const version = about("The version of this file's format.", z.literal(POLICY_FORMAT));
  return z.toJSONSchema(z.strictObject({ version, ...sections(scalar), ...Object.fromEntries(options) }), {
    target: "draft-7",
  });
}
