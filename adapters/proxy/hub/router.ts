// Takes each of the client's requests to the one server that it is for, or answers it for them all.
import { FIRST_MODERN_VERSION } from "../../../engine/mcp/message.js";
import { INTERNAL_ERROR } from "../../../engine/mcp/replies.js";
import { shown } from "../../../engine/rules/wording.js";
import type { Edit } from "../../../engine/scan/edits.js";
import { maskSecrets } from "../../../engine/secrets/mask.js";
import type { Call } from "./calls.js";
import { Greeting } from "./handshake.js";
import type { Parts } from "./hub.js";
import { LIST_KINDS, LIST_MS, type ListKind } from "./lists.js";
import type { Member } from "./member.js";
import {
  COMPLETE,
  errorLine,
  INVALID_PARAMS,
  META,
  METHOD_NOT_FOUND,
  type Message,
  resultLine,
  strictlyRead,
  UNCACHED,
} from "./message.js";
import { prefixed, tasksForServer, unprefixed } from "./names.js";
import type { Outline } from "./outline.js";
import { within } from "./patience.js";

/** How long the handshake waits for a server. One that is later joins when it is ready. */
const HANDSHAKE_MS = 8000;
const UNSUPPORTED_VERSION = -32022;
const VERSION_KEY = `${META}protocolVersion`;
const LOG_LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

const quoted = (text: string): string => JSON.stringify(shown(maskSecrets(text), 200));

export class Router {
  /** Settles when the servers have answered the handshake, or had their time. */
  greeted: Promise<unknown> = Promise.resolve();
  private greeting: Greeting | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly name: string,
  ) {}

  confirm(): void {
    this.greeting?.confirm();
  }

  route(call: Call, request: Message): void {
    const { method } = call;
    const { body } = request;
    const version = request.meta.text(VERSION_KEY) ?? "";
    if (method !== "initialize" && version > FIRST_MODERN_VERSION) {
      const versions = { supported: [FIRST_MODERN_VERSION], requested: version };
      this.fail(call, UNSUPPORTED_VERSION, `MCP ${quoted(version)} is not supported.`, versions);
      return;
    }
    // From MCP 2026-07-28 on, any request may be the first.
    if (method !== "initialize" && version === FIRST_MODERN_VERSION && !this.greeting) this.greet(request);
    if (method !== "ping") this.confirm();

    const ref = body.child("ref");
    if (method === "tools/call") this.byName(call, request, body, "name", "tool");
    else if (method === "prompts/get") this.byName(call, request, body, "name", "prompt");
    else if (/^resources\/(?:read|subscribe|unsubscribe)$/.test(method)) this.byUri(call, request, body);
    else if (method === "completion/complete" && ref.has("uri")) this.byUri(call, request, ref);
    else if (method === "completion/complete") this.byName(call, request, ref, "name", "prompt");
    else if (method.startsWith("tasks/") && method !== "tasks/list") this.byName(call, request, body, "taskId", "task");
    // No server's engine will see this request as it came, so it is held to the same grammar here.
    else if (strictlyRead(request.line)) this.answer(call, request, version === FIRST_MODERN_VERSION);
    else this.parts.refuse(request.line, call);
  }

  private byName(call: Call, request: Message, holder: Outline, key: string, what: string): void {
    const { roster } = this.parts;
    const name = holder.text(key) ?? "";
    const { server = "", own = "" } = unprefixed(name) ?? {};
    const member = holder.isAmbiguous ? undefined : roster.get(server);
    if (member) {
      this.forward(call, request, member, holder.replace(key, JSON.stringify(own)));
      return;
    }
    const starts = roster.all.map((each) => prefixed(each.name, "")).join(", ");
    const reason = `There is no ${what} ${quoted(name)}. Each begins with its server's name: ${starts}.`;
    this.parts.refuse(request.line, call, INVALID_PARAMS, reason);
  }

  private async byUri(call: Call, request: Message, holder: Outline): Promise<void> {
    const { resources, roster, calls } = this.parts;
    const uri = holder.isAmbiguous ? undefined : holder.text("uri");
    const subscriber = uri === undefined ? undefined : roster.all.find((each) => each.subscriptions.has(uri));
    const member =
      uri === undefined
        ? undefined
        : (subscriber ?? resources.ownerOf(uri) ?? (await this.greeted.then(() => resources.search(uri))));
    if (!calls.isOpen(call)) return;
    if (uri === undefined || member === undefined)
      return this.parts.refuse(request.line, call, INVALID_PARAMS, `No server has the resource ${quoted(uri ?? "")}.`);
    if (call.method === "resources/subscribe") call.onSuccess = () => member.subscriptions.add(uri);
    if (call.method === "resources/unsubscribe") member.subscriptions.delete(uri);
    this.forward(call, request, member, []);
  }

  private forward(call: Call, request: Message, member: Member, edits: Edit[]): void {
    const { obstacle } = member;
    if (obstacle) {
      this.parts.refuse(request.line, call, INTERNAL_ERROR, obstacle);
      return;
    }
    this.parts.calls.assign(call, member, request);
    member.send(request.edited([...edits, ...tasksForServer(request, member.name)]));
  }

  private async answer(call: Call, request: Message, isModern: boolean): Promise<void> {
    const { calls, changes, roster } = this.parts;
    const { method } = call;
    const succeed = (result: object): void => calls.settle(call, resultLine(call.id, JSON.stringify(result)));
    if (method === "ping") return succeed(isModern ? COMPLETE : {});
    if (method === "initialize") this.greet(request);
    const { greeting } = this;
    await this.greeted;
    const kind = LIST_KINDS.find((each) => each.method === method);
    if (kind) return this.list(call, request, kind, isModern);
    if (method === "logging/setLevel") return this.setLevel(call, request);
    if (greeting?.envelope && method === "subscriptions/listen") return changes.listen(call, request);
    if (!greeting || method !== (greeting.envelope ? "server/discover" : "initialize"))
      return this.fail(call, METHOD_NOT_FOUND, `The method ${quoted(method)} names none of the servers.`);
    succeed(
      greeting.result(
        this.name,
        roster.all.map(({ name, offer }) => [name, offer]),
      ),
    );
  }

  private greet(request: Message): void {
    const { changes, roster } = this.parts;
    const greeting = new Greeting(request);
    this.greeting = greeting;
    changes.era = undefined;
    this.greeted = within(HANDSHAKE_MS, roster.greet(greeting)).then(() => {
      if (greeting === this.greeting) changes.era = greeting.envelope ? "modern" : "legacy";
    });
  }

  private async list(call: Call, request: Message, kind: ListKind, isModern: boolean): Promise<void> {
    const { calls, lists, roster } = this.parts;
    if (request.body.text("cursor")) return this.fail(call, INVALID_PARAMS, "The list has one page, and so no cursor.");
    const entries = await lists.gather(roster.all, kind);
    const rest = isModern ? `,${JSON.stringify(UNCACHED).slice(1)}` : "}";
    calls.settle(call, resultLine(call.id, `{"${kind.plural}":[${entries.join(",")}]${rest}`));
  }

  private async setLevel(call: Call, request: Message): Promise<void> {
    const { calls, roster } = this.parts;
    const level = request.body.text("level") ?? "";
    if (!LOG_LEVELS.includes(level))
      return this.fail(call, INVALID_PARAMS, `The level must be one of ${LOG_LEVELS.join(", ")}.`);
    for (const member of roster.all) member.logLevel = level;
    const logging = roster.all.filter((member) => member.offers("logging"));
    await within(LIST_MS, Promise.all(logging.map((member) => member.ask(call.method, { level }))));
    calls.settle(call, resultLine(call.id, "{}"));
  }

  private fail(call: Call, code: number, reason: string, more?: object): void {
    this.parts.calls.settle(call, errorLine(call.id, code, reason, more));
  }
}
