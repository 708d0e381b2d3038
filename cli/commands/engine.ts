import { LineWriter, readChunks } from "../../adapters/proxy/pipes.js";
import { WireServer } from "../../engine/wire/wire-server.js";
import { MAX_ENVELOPE_BYTES, MAX_MESSAGE_BYTES } from "../../protocol/limits.js";
import { LineSplitter } from "../../protocol/lines.js";
import { expectNoWords, readGuardFlags } from "../flags.js";
import { tuneRuntime } from "../runtime.js";

export { restoreKeywords, savedKeywords } from "../../engine/scan/keywords.js";

const USAGE = `Usage: mcpwatch engine [OPTIONS]

Reads one JSON-RPC message a line from stdin, and writes one verdict a line to stdout.

Example:
  echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_file","arguments":{"path":"~/.ssh/id_rsa"}}}' | mcpwatch engine`;

export function main(args: string[]): void {
  const { options, words } = readGuardFlags(args, USAGE);
  expectNoWords(words, "engine");
  const output = new LineWriter(process.stdout, () => server.end(() => process.exit(0)));
  const server = new WireServer(options, (line) => output.write(line, process.stdin));
  const lines = new LineSplitter(
    MAX_MESSAGE_BYTES + MAX_ENVELOPE_BYTES,
    (line) => server.receive(line),
    (parts) => server.receiveParts(parts),
  );
  const stop = (): void => server.end(() => output.whenFlushed(() => process.exit(0)));
  readChunks(
    process.stdin,
    (chunk) => {
      // The answers to lines that came together leave in one write.
      const hasSeveral = chunk.indexOf(10) < chunk.length - 1;
      if (hasSeveral) process.stdout.cork();
      lines.push(chunk);
      if (hasSeveral) process.stdout.uncork();
    },
    () => {
      lines.end();
      stop();
    },
  );
  tuneRuntime();
  process.on("SIGTERM", stop).on("SIGINT", stop);
}
