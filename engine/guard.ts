import type { Control } from "./control/control.js";
import { ToolProfiles } from "./flow/tool-profile.js";
import { SessionOwners } from "./mcp/session-owners.js";
import { type Configuration, policyPath } from "./options/configuration.js";
import { Globs } from "./options/globs.js";
import type { Settings } from "./options/resolve.js";
import { asFlag } from "./policy/builtins.js";
import type { Policy } from "./policy/policy.js";
import { FIXED_RULES } from "./rules/catalogue.js";
import type { Finding } from "./rules/rule.js";
import { maskSecrets } from "./secrets/mask.js";
import type { Hasher } from "./state/hasher.js";
import type { Journal } from "./state/journal.js";
import { Sessions } from "./state/sessions.js";
import type { SharedState } from "./state/shared-state.js";
import { Pins } from "./tools/pins.js";
import { Breaker } from "./upstream/breaker.js";

const SECRET_OPTION = /(\s--?[\w-]{0,30}(?:token|key|secret|password)[= ])\S+/gi;
const asNormalPath = (path: string): string => path.toLowerCase().replaceAll("\\", "/");

/** A name may be a whole command line, so it is masked before anything shows or stores it. */
export const maskedName = ({ name }: Settings): string => maskSecrets(name).replace(SECRET_OPTION, "$1[secret]");

/** What rules judge by: one server's settings, compiled whenever they change, and the state that it shares. */
export class Guard {
  readonly serverName: string;
  readonly taintMs: number;
  /** The home and the policy, spelled as paths are once they are normalised. */
  readonly homePath: string;
  readonly policyPath: string;
  readonly control: Control;
  readonly hasher: Hasher;
  readonly journal: Journal;
  readonly sessions: Sessions;
  owners: SessionOwners;
  readonly tools = new ToolProfiles();
  readonly breaker = new Breaker();
  isKilled = false;
  /** Why the kill switch and the grants could not be read, if they could not. */
  trouble: unknown;
  settings!: Settings;
  policy!: Policy;
  pins: Pins | undefined;
  denyTools!: Globs;
  allowTools!: Globs;
  allowPaths!: Globs;
  trustedDestinations!: Globs;
  allowedHosts!: Globs;
  allowedOrigins!: Globs;
  private flagRules!: Globs;

  constructor(
    private configuration: Configuration,
    state: SharedState,
  ) {
    const { settings } = configuration;
    this.serverName = maskedName(settings);
    this.taintMs = state.taintMs;
    this.homePath = asNormalPath(settings.home);
    this.policyPath = asNormalPath(policyPath(settings));
    this.control = state.control;
    this.hasher = state.store.hasher;
    this.journal = state.journal;
    this.sessions = new Sessions(state, settings.name);
    this.owners = new SessionOwners(this.journal, this.hasher, settings.name, this.taintMs);
    this.compile();
  }

  follow(configuration: Configuration, isKilled: boolean, trouble: unknown): void {
    this.trouble = trouble;
    if (configuration === this.configuration && isKilled === this.isKilled) return;
    this.configuration = configuration;
    this.isKilled = isKilled;
    this.compile();
  }

  /** Drops what has been read from the journal, which is read again as it is needed. */
  forgetState(): void {
    this.sessions.forget();
    this.owners = new SessionOwners(this.journal, this.hasher, this.settings.name, this.taintMs);
  }

  /** The finding with the action that the user has given its rule. Undefined if that rule is off. */
  adjusted(finding: Finding): Finding | undefined {
    if (FIXED_RULES.includes(finding.rule)) return finding;
    return this.flagRules.matches(finding.rule.id) ? asFlag(finding) : this.policy.builtins.adjusted(finding);
  }

  private compile(): void {
    const { settings, policy } = this.configuration;
    // The kill switch beats everything, so no mode may let a call by, nor one that cannot be read.
    this.settings = this.isKilled ? { ...settings, mode: "enforce", failOpen: false } : settings;
    this.policy = policy;
    this.pins = settings.pinTools ? (this.pins ?? Pins.of(this.control.store, settings.name)) : undefined;
    this.tools.overrule((tool) => policy.classesOf(this.serverName, tool));
    this.flagRules = new Globs(settings.flagRules);
    this.denyTools = new Globs(settings.denyTools);
    this.allowTools = new Globs(settings.allowTools, { anyCase: false });
    this.allowPaths = new Globs(settings.allowPaths);
    this.trustedDestinations = new Globs(settings.trustedDestinations);
    this.allowedHosts = new Globs(settings.allowedHosts);
    this.allowedOrigins = new Globs(settings.allowedOrigins);
  }
}
