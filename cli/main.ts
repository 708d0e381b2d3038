// Each command is a bundle of its own, so that starting one parses no code of the others.
import { VERSION } from "../engine/version.js";
import { COMMANDS } from "./commands.js";
import { loadCommand } from "./load-command.js";

function usage(): string {
  const rows = Object.entries(COMMANDS).map(([name, summary]) => `  ${name.padEnd(11)}${summary}`);
  return `mcpwatch ${VERSION}, a security guard for MCP traffic\n\nUsage: mcpwatch COMMAND [--help]\n\n${rows.join("\n")}`;
}

async function main([name, ...args]: string[]): Promise<void> {
  if (name === "--version" || name === "-v") {
    console.log(VERSION);
  } else if (name === undefined || name === "--help" || name === "-h" || name === "help") {
    console.log(usage());
  } else if (Object.hasOwn(COMMANDS, name)) {
    await loadCommand(__dirname, name).main(args);
  } else {
    console.error(`mcpwatch: There is no command ${JSON.stringify(name)}.\n\n${usage()}`);
    process.exitCode = 2;
  }
}

// A mistake in the set-up shows as its one sentence, also when it comes to light after the start.
process.on("uncaughtException", (error) => {
  const isSetupError = error.name === "SetupError";
  console.error(isSetupError ? `mcpwatch: ${error.message}` : error);
  process.exit(isSetupError ? 2 : 1);
});

main(process.argv.slice(2));
