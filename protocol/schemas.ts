import * as z from "zod/mini";

// What the engine reads is built at its first use, which a start with bare messages never comes to.
const lineId = () => z.union([z.number(), z.string()]);

export const directionSchema = z.lazy(() => z.enum(["client", "server"]));

export const httpSchema = z.lazy(() =>
  z.strictObject({
    method: z.string(),
    peer: z.optional(z.string()),
    headers: z.array(z.tuple([z.string(), z.string()])),
    sessionId: z.optional(z.string()),
  }),
);

const context = () => ({
  id: z.optional(lineId()),
  conn: z.optional(z.string()),
  session: z.optional(z.nullable(z.string())),
});

/** An envelope without its `message`, which is never parsed together with it. */
export const envelopeHeadSchema = z.lazy(() =>
  z.strictObject({
    ...context(),
    from: z.optional(directionSchema),
    http: z.optional(httpSchema),
    last: z.optional(z.boolean()),
  }),
);

export const controlSchema = z.lazy(() =>
  z.discriminatedUnion("op", [
    z.strictObject({
      id: z.optional(lineId()),
      op: z.literal("hello"),
      protocol: z.optional(z.number()),
      options: z.optional(z.record(z.string(), z.unknown())),
    }),
    z.strictObject({ ...context(), op: z.literal("open"), http: httpSchema }),
    z.strictObject({ ...context(), op: z.literal("wait"), pending: z.string() }),
    z.strictObject({ ...context(), op: z.literal("close") }),
  ]),
);

export const findingSchema = z.object({
  rule: z.string(),
  severity: z.enum(["low", "medium", "high"]),
  reason: z.string(),
});

export const verdictSchema = z.object({
  id: z.optional(lineId()),
  verdict: z.enum(["allow", "block", "throttle"]),
  rule: z.optional(z.string()),
  reason: z.optional(z.string()),
  event: z.optional(z.string()),
  pending: z.optional(z.string()),
  holdMs: z.optional(z.number()),
  retryAfterMs: z.optional(z.number()),
  status: z.optional(z.number()),
  findings: z.optional(z.array(findingSchema)),
  reply: z.optional(z.unknown()),
  forward: z.optional(z.unknown()),
});

export const answerSchema = z.union([
  verdictSchema,
  z.object({ id: z.optional(lineId()), protocol: z.number(), version: z.string(), failOpen: z.boolean() }),
  z.object({ id: z.optional(lineId()), closed: z.literal(true) }),
  z.object({ id: z.optional(lineId()), error: z.string() }),
]);

export type Direction = z.infer<typeof directionSchema>;
export type HttpContext = z.infer<typeof httpSchema>;
export type EnvelopeHead = z.infer<typeof envelopeHeadSchema>;
export type Control = z.infer<typeof controlSchema>;
export type WireFinding = z.infer<typeof findingSchema>;
export type Severity = WireFinding["severity"];
export type Answer = z.infer<typeof answerSchema>;
