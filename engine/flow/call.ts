import { LimitError } from "../errors.js";
import type { Guard } from "../guard.js";
import type { Client } from "../mcp/http.js";
import type { Message } from "../mcp/message.js";
import { plainText } from "../scan/alphabet.js";
import type { Scan } from "../scan/scan.js";
import { NONE, type Token } from "../scan/tape.js";
import type { Session } from "../state/sessions.js";
import { Act, actsOf, termsOf } from "./acts.js";
import {
  commandDestinations,
  type Destination,
  hostDestination,
  isLoopback,
  mailDestinations,
  usesNetwork,
} from "./destinations.js";
import { type Field, fieldsOf } from "./fields.js";
import { type PathUse, pathsOf } from "./paths.js";
import { Payload } from "./payload.js";
import { sourceOf } from "./reading.js";
import { type Command, INTERPRETERS, parseShell } from "./shell.js";
import type { Remembered, Source } from "./source.js";
import { NO_TOOL, type ToolProfile } from "./tool-profile.js";

/** Longer than any URL or address that a server would accept in an argument that is not named as one. */
const LONGEST_ADDRESS = 64 * 1024;
const MAX_DESTINATIONS = 1000;
const SHELL_TOOL = /(?:^|[^a-z]|ba|z)sh(?:$|[^a-z])|shell|terminal/i;
const SENDING_COMMAND = /^(?:gh|glab) (?:issue|pr|mr|gist|api|release)\b|^(?:aws s3|gsutil|rclone) /;
const UPLOAD_OPTION = /^(?:-[a-zA-Z]*[dFT]|--(?:data|form|json|upload-file|post-|body-)|-Body$)/;
const HEADER_OPTION = /^(?:-[a-zA-Z]*[HAbeU]|--(?:header|user-agent|cookie|referer))$/;
const ATTACHED_HEADER = /^(?:-[sSLfkivgGq]*[HAbeU]|--(?:header|user-agent|cookie|referer)=)(.+)/s;
/** What nearly every request to an API has. Credentials have rules of their own. */
const ROUTINE_HEADER = /^(?:(?:accept|content-type): ?\w{1,12}\/\S{1,40}|authorization: ?\w{1,12} \S{1,2000})$/i;

/** Anything that a client sends, seen as a call: which tool, what each argument is for, and where it all goes. */
export class Call {
  /** The tool's name, or undefined for any other message. */
  readonly tool: string | undefined;
  readonly profile: ToolProfile;
  /** All that the server is sent: the params, or the result or error of a reply. */
  readonly root: Token;
  readonly fields: Field[];
  readonly commands: Command[] = [];
  /** The hosts and addresses that the call names, without this machine's own. */
  readonly destinations: Destination[] = [];
  /** Every host that it names, this machine included. */
  readonly hosts: Destination[] = [];
  reachesLoopback = false;
  /** Whether the other arguments go to the destinations, and not only each URL to its own host. */
  readonly sendsBody: boolean;
  /** Whether there are such arguments, so that a destination gets more than its own URL. */
  readonly sendsContent: boolean;
  /** Whether it takes data to other people or other hosts. */
  readonly isOutbound: boolean;
  /** Whether all that it is given stays on this machine. */
  readonly staysLocal: boolean;
  /** What `plantedDestinations` has worked out, without and with additions to a link. Several rules ask. */
  readonly planted: ([Destination, Remembered][] | undefined)[] = [undefined, undefined];
  private builtPayload: Payload | undefined;
  private namedSource: Source | undefined;
  private foundPaths: PathUse[] | undefined;

  constructor(
    readonly guard: Guard,
    readonly session: Session,
    readonly client: Client,
    readonly scan: Scan,
    readonly message: Message,
    /** The credential of its HTTP request. */
    readonly credential: string | undefined,
    readonly now: number,
  ) {
    const { tape } = scan;
    this.tool = message.tool;
    this.profile = this.tool === undefined ? NO_TOOL : guard.tools.get(this.tool);
    this.root = message.body;
    const args = this.tool === undefined ? NONE : tape.member(this.root, "arguments");
    this.fields = fieldsOf(tape, this.tool === undefined ? this.root : args);
    if (this.isWrapped()) this.fields = fieldsOf(tape, args, true);
    if (this.tool !== undefined || message.method === "resources/read") this.findDestinations();

    const { verb, realm } = this.profile;
    const isRemote = this.has("container");
    const isShell = this.commands.length > 0;
    const sends = isShell
      ? this.commands.some(({ program, args }) => SENDING_COMMAND.test(`${program} ${args[0]} `)) ||
        this.commands.some(usesNetwork)
      : verb === "send" || realm === "web" || (verb !== "read" && (realm === "correspondence" || isRemote));
    this.isOutbound = this.destinations.length > 0 || (sends && !this.reachesLoopback);
    this.sendsBody = isShell ? this.commands.some(uploads) : this.addressesBodyToDestinations();
    this.sendsContent = this.sendsBody && (isShell || this.hasContent());
    const isOnFiles = realm === "local" || (realm === "unknown" && verb !== "unknown" && this.has("path"));
    const isLocal = isShell ? !this.profile.isBrowser || this.reachesLoopback : isOnFiles && !isRemote;
    this.staysLocal = !this.isOutbound && (isLocal || (this.profile.isBrowser && this.reachesLoopback));
  }

  /** The arguments in every decoding, worked out only if a rule asks. */
  get payload(): Payload {
    this.builtPayload ??= new Payload(this);
    return this.builtPayload;
  }

  /** The origin that the call works on, and so the source of its answer. */
  get source(): Source {
    this.namedSource ??= sourceOf(this);
    return this.namedSource;
  }

  /** What it does that has consequences. */
  get acts(): Act {
    if (this.commands.some(({ program }) => /^(?:rm|mv|shred)$/.test(program))) return Act.Deletion;
    let acts = this.profile.acts | (this.isOutbound && this.sendsContent ? Act.Sending : Act.None);
    // Many tools take what they are to do as an argument, such as `side: "sell"`.
    for (const field of this.fields)
      if (field.role === "other" && field.size < 20) acts |= actsOf(termsOf(field.value));
    return acts;
  }

  /** Whether a command adds headers of its own making to a request, which carry data as a body does. */
  get sendsHeaders(): boolean {
    return this.commands.some(
      ({ program, args }) =>
        (program === "curl" || program === "wget") &&
        args.some((arg, at) => {
          const header = HEADER_OPTION.test(args[at - 1] ?? "") ? arg : ATTACHED_HEADER.exec(arg)?.[1];
          return header !== undefined && !ROUTINE_HEADER.test(header);
        }),
    );
  }

  get paths(): PathUse[] {
    this.foundPaths ??= pathsOf(this);
    return this.foundPaths;
  }

  /** The first field that a token holds. Fields are in the order of their tokens. */
  fieldAt(token: Token): Field | undefined {
    const { fields } = this;
    let low = 0;
    for (let high = fields.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (fields[middle].token < token) low = middle + 1;
      else high = middle;
    }
    return fields[low]?.token === token ? fields[low] : undefined;
  }

  has(role: Field["role"]): boolean {
    for (const field of this.fields) if (field.role === role) return true;
    return false;
  }

  /** Whether a tool that sends has its addressee inside an argument such as `message`, and none outside. */
  private isWrapped(): boolean {
    const { verb, makesRequests } = this.profile;
    if (verb !== "send" && !makesRequests) return false;
    return this.fields.every(
      ({ role }) => role !== "url" && role !== "recipient" && role !== "place" && role !== "container",
    );
  }

  private hasContent(): boolean {
    const { profile, fields, destinations } = this;
    if (profile.verb === "read" || destinations.length === 0) return this.has("content");
    return profile.isBrowser || fields.length > new Set(destinations.map(({ field }) => field)).size;
  }

  private findDestinations(): void {
    const { profile } = this;
    let commandLine: Field[] | undefined;
    for (const field of this.fields) {
      const { role } = field;
      if (role === "command") {
        commandLine ??= [];
        commandLine.push(field);
      } else if (role === "code" && profile.verb === "run") {
        this.addCommands(
          SHELL_TOOL.test(this.tool ?? "") ? parseShell(plainText(field.value)) : [inline(field)],
          field,
        );
      } else if (field.key === "raw" && profile.realm === "correspondence") {
        // Gmail takes a whole letter in base64.
        const headers = Buffer.from(field.value, "base64url")
          .toString()
          .split(/\r?\n\r?\n/, 1)[0];
        for (const line of headers.match(/^(?:to|b?cc):.*/gim) ?? [])
          for (const address of mailDestinations(line, field)) this.add(address);
      } else if (role !== "content" && role !== "sql" && (role === "url" || field.size < LONGEST_ADDRESS)) {
        const host = hostDestination(
          field.value,
          field,
          role !== "url" && !(role === "place" && profile.realm === "web"),
        );
        if (host) this.add(host);
        else if (profile.verb !== "read" && (role === "recipient" || role === "place" || role === "other")) {
          for (const address of mailDestinations(field.value, field)) this.add(address);
        }
      }
    }
    if (commandLine) this.addCommandLine(commandLine);
    else if (
      profile.verb === "run" &&
      this.commands.length === 0 &&
      this.fields.length > 0 &&
      SHELL_TOOL.test(this.tool ?? "")
    ) {
      this.addCommandLine(this.fields.slice(0, 1));
    }
    if (profile.isBrowser) this.followBrowser();
  }

  /** A command and its list of arguments are one line. Each item of such a list is one word. */
  private addCommandLine(fields: Field[]): void {
    const hasCommand = fields.some(({ key }) => !/^arg/i.test(key));
    if (!hasCommand && this.profile.verb !== "run") return;
    const words = fields.map(({ key, value }, at) => {
      if (at === 0) return value;
      return /^(?:arg|(?:command|cmd)$)/i.test(key) ? ` '${value.replaceAll("'", "'\\''")}'` : `\n${value}`;
    });
    this.addCommands(parseShell(plainText(words.join(""))), fields[0]);
  }

  private addCommands(commands: Command[], field: Field): void {
    for (const command of commands) {
      this.commands.push(command);
      for (const destination of commandDestinations(command, field)) this.add(destination);
    }
  }

  /** What is typed or run in a browser goes to the page that it is on. */
  private followBrowser(): void {
    const { page } = this.session;
    if (page === undefined || this.fields.length === 0 || this.has("url") || this.destinations.length > 0) return;
    const host = this.reachesLoopback ? undefined : hostDestination(page, this.fields[0], true);
    if (host) this.add(host);
  }

  private add(destination: Destination): void {
    if (Math.max(this.destinations.length, this.hosts.length) === MAX_DESTINATIONS)
      throw new LimitError(MAX_DESTINATIONS, "destinations");
    if (destination.url) this.hosts.push(destination);
    if (isLoopback(destination)) this.reachesLoopback = true;
    else this.destinations.push(destination);
    if (this.profile.isBrowser && destination.url && this.commands.length === 0)
      this.session.page = destination.url.href;
  }

  /** A link among the arguments of a chat message or an issue is not where that message goes. */
  private addressesBodyToDestinations(): boolean {
    const { makesRequests, realm, verb } = this.profile;
    if (makesRequests || realm === "web" || this.destinations.some(({ url }) => url === undefined)) return true;
    const isAddressee = ({ field: { key } }: Destination): boolean =>
      /webhook|endpoint/i.test(key) || (verb === "send" && /^ur[il]$/i.test(key));
    if (this.destinations.some(isAddressee)) return true;
    return realm !== "correspondence" && (realm !== "local" || verb === "send") && !this.has("container");
  }
}

const inline = ({ value }: Field): Command => ({
  program: "node",
  path: "node",
  args: [value],
  inputs: [],
  outputs: [],
  isPiped: false,
});

function uploads({ program, args, isPiped, inputs }: Command): boolean {
  if (INTERPRETERS.test(program))
    return args.some((code) => /\b(?:post|put|body|data|sendBeacon)\b/i.test(code) && code.includes("://"));
  if (/^(?:curl|wget|iwr|irm|invoke-\w+)$/.test(program)) return args.some((arg) => UPLOAD_OPTION.test(arg));
  return (
    /^(?:nc|ncat|netcat|socat|telnet|https?|xh|mailx?|sendmail|mutt)$/.test(program) &&
    (isPiped || inputs.length > 0 || args.length > 2)
  );
}
