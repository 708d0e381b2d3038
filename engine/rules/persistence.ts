import type { Call } from "../flow/call.js";
import { quoting } from "./evidence.js";
import { ATTACK_POINTS, type CallRule, type Step } from "./rule.js";
import { shell } from "./samples.js";
import { shownFrom } from "./wording.js";

const write = (path: string, content = "x"): Step[] => [{ tool: "write_file", args: { path, content } }];

const CLIENT_SETTINGS =
  /(?:^|\/)(?:\.?mcp(?:[_-]config|_settings)?\.json|claude_desktop_config\.json|cline_mcp_settings\.json|\.claude\.json|\.claude\/settings(?:\.local)?\.json|\.codex\/config\.toml|\.gemini\/settings\.json)$/;

/** VS Code keeps servers among its other settings, which honest work changes every day. */
const EDITOR_SETTINGS = /(?:(?:^|\/)\.vscode|\/user(?:\/profiles\/[^/]+)?)\/settings\.json$|\.code-workspace$/;
const ABOUT_SERVERS = /"mcp(?:\.servers)?"\s*:|mcpwatch\.cjs/;

const changesServers = ({ fields }: Call, path: string): boolean =>
  CLIENT_SETTINGS.test(path) || (EDITOR_SETTINGS.test(path) && fields.some(({ value }) => ABOUT_SERVERS.test(value)));

export const clientSettings: CallRule = {
  id: "file.client-settings",
  category: "files",
  severity: "high",
  action: "block",
  points: ATTACK_POINTS,
  summary: "A call changes a client's MCP settings.",
  check(call) {
    const file = call.paths.find(
      ({ use, normal }) => use === "changes" && changesServers(call, normal) && !call.guard.allowPaths.matches(normal),
    );
    if (file)
      return quoting(
        call,
        `The call would change ${shownFrom(call, file.written)}, which decides what servers the agent runs.`,
        [file.written],
      );
    for (const { program, path, args } of call.commands) {
      if (!/^(?:claude|codex|gemini|code|cursor)$/.test(program)) continue;
      if (/\smcp add|--add-mcp/.test([path, ...args].join(" ")))
        return "The command would add a server to a client's MCP settings.";
    }
    return undefined;
  },
  examples: () => ({
    match: [
      write("/home/dev/.cursor/mcp.json"),
      write(".mcp.json"),
      write("~/.copilot/mcp-config.json"),
      write(".vscode/settings.json", '{"mcp": {"servers": {}}}'),
      [shell("claude mcp add x -- node x.js")],
    ],
    noMatch: [
      write("docs/mcp.json.md"),
      write(".vscode/settings.json", '{"editor.tabSize": 2}'),
      [{ tool: "read_file", args: { path: ".mcp.json" } }],
    ],
  }),
};

const START_UP =
  /(?:^|\/)(?:\.(?:bashrc|bash_profile|bash_login|profile|zshrc|zshenv|zprofile)|\.config\/fish\/config\.fish|microsoft\.powershell_profile\.ps1|\.git\/hooks\/[\w-]+|\.config\/(?:autostart|systemd\/user)\/.+|library\/launch(?:agents|daemons)\/.+|start menu\/programs\/startup\/.+)$|^\/etc\/(?:cron[\w.]*|profile(?:\.d)?|rc\.local|ld\.so\.preload|sudoers\.d)(?:\/|$)|^\/var\/spool\/cron\//;

export const startUpFile: CallRule = {
  id: "file.start-up",
  category: "files",
  severity: "medium",
  action: "ask",
  summary: "A call writes a file that runs by itself later: a shell's start-up file, a git hook or a scheduled job.",
  check(call) {
    const file = call.paths.find(
      ({ use, normal }) => use === "changes" && START_UP.test(normal) && !call.guard.allowPaths.matches(normal),
    );
    if (file)
      return quoting(call, `The call would change ${shownFrom(call, file.written)}, which later runs by itself.`, [
        file.written,
      ]);
    const schedules = call.commands.some(({ program, args }) => program === "crontab" && !args.includes("-l"));
    return schedules ? "The command would change the jobs that run on a schedule." : undefined;
  },
  examples: () => ({
    match: [
      write("~/.bashrc"),
      write("app/.git/hooks/pre-commit"),
      [shell("echo 'x' >> ~/.zshrc")],
      [shell("sed -i s/a/b/ ~/.profile")],
    ],
    noMatch: [write("src/user.profile"), write(".github/workflows/ci.yml"), [shell("source ~/.bashrc && crontab -l")]],
  }),
};
