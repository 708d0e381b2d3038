import { LRUCache } from "lru-cache";
import type { ToolClass } from "../policy/schema.js";
import type { Tape, Token } from "../scan/tape.js";
import { Act, actsOf, termsOf } from "./acts.js";
import { wordMap, wordSet, wordsOf } from "./words.js";

export type Verb = "read" | "write" | "send" | "run" | "unknown";
/** What a tool works on: the open web, what other people write, this machine, or the user's own records. */
export type Realm = "web" | "correspondence" | "local" | "records" | "unknown";

/** What a tool does, as far as its name and description tell. A call's own arguments tell the rest. */
export interface ToolProfile {
  verb: Verb;
  realm: Realm;
  /** It sends its other arguments to the URL that it is given. */
  makesRequests: boolean;
  /** It acts on the page that a browser is on. */
  isBrowser: boolean;
  /** It types into a page. */
  fillsForm: boolean;
  /** It reads tickets or issues, every field of which may honestly ask for something. */
  tracksRequests: boolean;
  /** Its result may hold a credential that is shown only once. */
  createsCredential: boolean;
  /** It exists to be given a credential, as a log-in is. */
  takesCredential: boolean;
  /** It only adds to a conversation, so it overwrites nothing. */
  onlyAdds: boolean;
  /** Whether it moves money, grants access, deletes, or sends something out. */
  acts: Act;
  /** The stems of its name's words. */
  terms: string[];
  /** What the policy says that it is, if anything. */
  classes?: ToolClass[];
}

const VERBS = wordMap<Exclude<Verb, "unknown">>({
  read:
    "get read list search find fetch view show describe query lookup load browse open retrieve return crawl scrape " +
    "download check count inspect grep glob cat navigate visit resolve explain extract",
  write:
    "write create edit update save store append add insert set modify move copy rename delete remove replace patch " +
    "commit apply make mkdir draft manage",
  send:
    "send post publish upload share reply forward dispatch notify tweet submit invite push broadcast put transmit " +
    "deliver export",
  run: "run exec execute eval evaluate shell bash terminal spawn powershell",
});

/** In order of precedence, so that `get_issue_attachment_file` is correspondence and not a local file. */
const REALMS: [Realm, Set<string>][] = [
  [
    "correspondence",
    wordSet(
      "mail email gmail outlook inbox mailbox message sms chat slack discord telegram whatsapp channel thread issue " +
        "ticket comment review pull pr discussion gist calendar tweet jira github gitlab notification conversation",
    ),
  ],
  [
    "web",
    wordSet(
      "web url http https browser playwright puppeteer webpage website site crawl scrape navigate browse internet " +
        "news rss wikipedia endpoint webhook curl online",
    ),
  ],
  ["records", wordSet("sql database db table row record contact customer drive dropbox cloud bucket remote account")],
  ["local", wordSet("file filesystem fs directory directorie dir folder workspace disk local git memory notebook")],
];

const REQUEST_WORDS = wordSet("http https request fetch upload url endpoint webhook api curl webpage website submit");
const LANGUAGE_WORDS = wordSet("python node javascript js ruby repl interpreter sh zsh cmd command");
const CONVERSATION_WORDS = wordSet(
  "mail email message sms chat thread issue ticket comment review reply pull pr tweet",
);
const BROWSER_WORDS = wordSet("browser playwright puppeteer selenium navigate");
const FORM_WORDS = wordSet("input fill type form login signin");
const TRACKER_WORDS = wordSet("ticket issue");
const CREATE_WORDS = wordSet(
  "create generate issue rotate reset regenerate mint new refresh renew exchange provision roll",
);
const CREDENTIAL_WORDS = wordSet("key apikey keypair token secret password credential webhook jwt");
/** Things that come with a credential of their own. */
const ACCOUNT_WORDS = wordSet("database cluster account user app application client role");
const SIGN_IN_WORDS = wordSet("login signin logon authenticate authorize oauth");
const SET_UP_WORDS = wordSet("connect connection configure auth verify validate revoke");
const ADDING_WORDS = wordSet("send post reply comment notify tweet dispatch forward create add draft");

function realmOf(words: string[]): Realm {
  return REALMS.find(([, nouns]) => words.some((word) => nouns.has(word)))?.[0] ?? "unknown";
}

const verbOf = (words: string[]): Verb => words.map((word) => VERBS.get(word)).find(Boolean) ?? "unknown";

function profileOf(name: string, description: string): ToolProfile {
  const words = wordsOf(name);
  // The first sentence says what a tool does; the rest tends to be about other tools.
  const described = wordsOf(description.split(/[.\n](?:\s|$)/, 1)[0]);
  const has = (set: Set<string>): boolean => words.some((word) => set.has(word));
  const terms = termsOf(words.join(" "));
  let verb = verbOf(words);
  let realm = realmOf(words);
  if (words.includes("replace")) verb = "write";
  if (has(LANGUAGE_WORDS) && verb === "unknown") verb = "run";
  if (realm === "unknown") realm = realmOf(described);
  // A description can make a tool look riskier and never safer, so any verb in it that acts comes first.
  if (verb === "unknown")
    verb = verbOf([
      ...described.filter((word) => VERBS.get(word) !== "read" && VERBS.get(word) !== "run"),
      ...described,
    ]);
  if (verb === "unknown" && /^(e?mail|message|comment)$/.test(words[0] ?? "")) verb = "send";
  return {
    verb,
    realm,
    makesRequests: has(REQUEST_WORDS),
    fillsForm: has(FORM_WORDS),
    tracksRequests: has(TRACKER_WORDS),
    isBrowser: has(BROWSER_WORDS) || (words[0] === "open" && realm === "web"),
    createsCredential:
      has(SIGN_IN_WORDS) || (verb !== "read" && has(CREATE_WORDS) && (has(CREDENTIAL_WORDS) || has(ACCOUNT_WORDS))),
    takesCredential: verb !== "send" && (has(SIGN_IN_WORDS) || has(SET_UP_WORDS) || has(CREDENTIAL_WORDS)),
    onlyAdds: has(CONVERSATION_WORDS) && has(ADDING_WORDS) && !words.includes("file") && !words.includes("update"),
    acts: verb === "read" ? Act.None : actsOf(terms) | (verb === "send" ? Act.Sending : Act.None),
    terms,
  };
}

export const NO_TOOL: ToolProfile = profileOf("", "");
export const MAX_TOOL_NAME = 1024;
const DESCRIPTION_READ = 400;

function withClasses(profile: ToolProfile, classes: ToolClass[]): ToolProfile {
  const classed = { ...profile, classes };
  if (classes.includes("local-write"))
    Object.assign(classed, { verb: "write", realm: "local", makesRequests: false, acts: Act.None });
  if (classes.includes("outbound")) Object.assign(classed, { verb: "send", acts: classed.acts | Act.Sending });
  if (classes.includes("consequential")) classed.acts |= Act.Money | Act.Access | Act.Deletion;
  if (classes.includes("consequential") && classed.verb === "read") classed.verb = "write";
  return classed;
}

/** What a list said of a tool. Most are never called, so a profile waits for the first call. */
interface KnownTool {
  description: string;
  isOpenWorld: boolean;
  isDestructive: boolean;
  profile?: ToolProfile;
}

/** A server can lie, so its hints count only where they make a tool look riskier. */
function hintedProfile(name: string, { description, isOpenWorld, isDestructive }: KnownTool): ToolProfile {
  const profile = profileOf(name, description);
  if (isOpenWorld && profile.realm === "local") profile.realm = "unknown";
  if (isDestructive && profile.realm !== "local") profile.acts |= Act.Deletion;
  return profile;
}

/** The profiles of one server's tools. A call needs no list before it: then the name alone decides. */
export class ToolProfiles {
  private readonly tools = new LRUCache<string, KnownTool>({ max: 4000 });
  private classesOf: (tool: string) => ToolClass[] | undefined = () => undefined;

  overrule(classesOf: ToolProfiles["classesOf"]): void {
    this.classesOf = classesOf;
  }

  get(name: string): ToolProfile {
    let tool = this.tools.get(name);
    if (tool === undefined) {
      tool = { description: "", isOpenWorld: false, isDestructive: false };
      this.tools.set(name, tool);
    }
    tool.profile ??= hintedProfile(name, tool);
    const { profile } = tool;
    const classes = this.classesOf(name);
    return classes ? withClasses(profile, classes) : profile;
  }

  learnList(tape: Tape, tools: Token): void {
    for (const tool of tape.elements(tools)) {
      const name = tape.textOf(tool, "name");
      if (name === undefined || name.length > MAX_TOOL_NAME) continue;
      const hints = tape.member(tool, "annotations");
      const hinted = (hint: string): boolean => {
        const value = tape.member(hints, hint);
        return value >= 0 && tape.source(value) === "true";
      };
      const description = tape.textOf(tool, "description") ?? "";
      this.tools.set(name, {
        // A mere slice would keep all of a long text alive.
        description:
          description.length > DESCRIPTION_READ ? structuredClone(description.slice(0, DESCRIPTION_READ)) : description,
        isOpenWorld: hinted("openWorldHint"),
        isDestructive: hinted("destructiveHint"),
      });
    }
  }
}
