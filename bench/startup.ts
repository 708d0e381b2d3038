// The time from each command's start to its first line of output, beside the whole of `node -e 0`.
import { COMMANDS } from "../cli/commands.js";
import { takeTurns } from "./compare.js";
import { httpCommand, replayHttpServer } from "./http-proxy.js";
import { BIN, Child, median, newHome, percentile, type Row, scaled } from "./measure.js";
import { atMost, judged, type Report, type Target } from "./report.js";
import { hubHome, prefixed, replayServer } from "./stdio-proxies.js";
import { batchOf, SMALL, savedAnswers } from "./traffic.js";

interface Start {
  args: string[];
  output: string;
  input?: Buffer;
  home?: string;
  target?: Target;
}

const LISTINGS = ["logs", "grants", "pins", "sessions", "rules"];

async function measure({ args, output, input, home = newHome(), target }: Start): Promise<Row> {
  const command = async (): Promise<number> => {
    const start = performance.now();
    const child = new Child([BIN, ...args], home);
    await (input ? child.ask(input) : child.ask());
    const millis = performance.now() - start;
    await (input ? child.stop() : child.kill());
    return millis;
  };
  const bare = async (): Promise<number> => {
    const start = performance.now();
    await new Child(["-e", "0"], home).ended;
    return performance.now() - start;
  };
  const [times, bareTimes] = await takeTurns([command, bare], Array.from({ length: scaled(target ? 41 : 9) }));
  const [p50, bareP50] = [median(times), median(bareTimes)];
  return [`\`${args[0]}\``, output, p50, percentile(times, 1), bareP50, ...judged(p50 / bareP50, target)];
}

export async function benchStartup(): Promise<Report> {
  const batch = batchOf({ ...SMALL, count: 1 });
  const [{ call }] = batch.exchanges;
  const answers = savedAnswers([batch]);
  const server = replayServer(answers);
  const withPolicy = newHome();
  await new Child([BIN, "init"], withPolicy).ended;
  const verdict = { args: ["engine"], input: call, target: atMost(2) };
  const starts: Start[] = [
    { ...verdict, output: "a verdict" },
    { ...verdict, output: "a verdict, with the policy that `init` writes", home: withPolicy },
    { args: ["run", "--", process.execPath, ...server], output: "a Node server's answer", input: call },
    { args: ["start"], output: "the same, with three servers", input: prefixed(call), home: hubHome(server) },
    { args: httpCommand(await replayHttpServer(answers).url()), output: "its address" },
    { args: ["dashboard", "--port", "0"], output: "its address" },
    ...LISTINGS.map((name) => ({ args: [name], output: "its listing" })),
  ];
  for (const name of Object.keys(COMMANDS))
    if (!starts.some(({ args }) => args[0] === name)) starts.push({ args: [name, "--help"], output: "its help" });

  const startup = [];
  for (const start of starts) startup.push(await measure(start));
  return { startup };
}
