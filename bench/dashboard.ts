// What an open dashboard costs a verdict, and how soon its page shows things, in a real browser.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { WebSocket } from "ws";
import { launchChromium } from "../test/dashboard/support/chromium.js";
import { BUDGET, fillAudit, indexRows, VIEW_TARGET } from "./audit.js";
import { type Outcome, takeTurns, timesOf, withAltered } from "./compare.js";
import { verdicts } from "./engine.js";
import { BIN, Child, median, newHome, percentile, type Row, scaled } from "./measure.js";
import { atLeast, atMost, type Report, ratioRow, type Target, valueRow } from "./report.js";
import { batchOf, type Exchange, exchange, SMALL } from "./traffic.js";

/** Many short rounds, since the time of a call after a pause drifts by half within seconds. */
const ROUNDS = scaled(40);
const ROUND_CALLS = 16;
const WARM_UP_CALLS = 3000;
/** Some 100 calls a second, which is five times the default limit. */
const CALL_GAP_MS = 10;
const SAMPLES = scaled(20);
/** With fewer, the index is done before the page can show its progress. */
const MESSAGES = Math.max(100_000, scaled(1_000_000));

const startDashboard = (home: string): Child =>
  new Child([BIN, "dashboard", "--port", "0"], home, { env: { MCPWATCH_AUDIT_MEGABYTES: `${BUDGET.auditMegabytes}` } });

async function onPage<T>(work: (page: Page) => Promise<T>): Promise<T> {
  const browser = await launchChromium();
  return work(await browser.newPage()).finally(() => browser.close());
}

/** Resolves with the time at which the page has drawn a row with this text. */
async function drawn(page: Page, text: string): Promise<number> {
  const hasRow = `document.querySelector(".rows .event")?.textContent.includes(${JSON.stringify(text)})`;
  return page.evaluate(`new Promise((done) => {
    const look = () => requestAnimationFrame(${hasRow} ? () => done(Date.now()) : look);
    look();
  })`);
}

async function paced(engine: Child, exchanges: Exchange[]): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (const each of exchanges) {
    outcomes.push(await verdicts(engine, each));
    await sleep(CALL_GAP_MS);
  }
  // One dashboard's work must not fall into the next one's turn.
  await sleep(220);
  return outcomes;
}

/** Of the middle round by its ratio, so that each time stands beside one from the same second. */
function costRow(state: string, rounds: Outcome[][], without: Outcome[][], target?: Target): Row {
  const pairs = rounds.map((round, at) => [round, without[at]].map((each) => median(timesOf(each))));
  const [micros, baseline] = pairs.toSorted(([a, b], [c, d]) => a / b - c / d)[Math.floor(pairs.length / 2)];
  const name = withAltered(`Dashboard: a small call with ${state}, beside none`, rounds.flat());
  return ratioRow(name, "µs", micros, baseline, target);
}

async function liveRows(page: Page): Promise<Row[]> {
  const homes = [newHome(), newHome(), newHome(), newHome()];
  const [alone, watched, stalled, twin] = homes.map((home) => new Child([BIN, "engine"], home));
  await takeTurns(
    [alone, watched, stalled, twin].map((engine) => (each: Exchange) => verdicts(engine, each)),
    batchOf({ ...SMALL, count: WARM_UP_CALLS }).exchanges,
  );
  await page.goto((await startDashboard(homes[1]).url()).href);
  const { host, search } = await startDashboard(homes[2]).url();
  const whileStalled = async (exchanges: Exchange[]): Promise<Outcome[]> => {
    const socket = new WebSocket(`ws://${host}/ws${search}`);
    await once(socket, "open");
    socket.pause();
    return paced(stalled, exchanges).finally(() => socket.terminate());
  };
  const rounds = Array.from({ length: ROUNDS }, () => batchOf({ ...SMALL, count: ROUND_CALLS }).exchanges);
  const sides = [alone, twin, watched].map((engine) => (exchanges: Exchange[]) => paced(engine, exchanges));
  const [without, again, open, stuck] = await takeTurns([...sides, whileStalled], rounds);
  const costs = [
    costRow("none again (the noise)", again, without),
    costRow("its page open", open, without, atMost(1.05)),
    costRow("a stalled browser", stuck, without, atMost(1.05)),
  ];

  const delays: number[] = [];
  for (let id = 0; id < SAMPLES; id++) {
    const [sent, shown] = [Date.now(), drawn(page, `probe-${id}.md`)];
    await verdicts(watched, exchange(id, "read_file", { path: `probe-${id}.md` }, "Here."));
    delays.push((await shown) - sent);
    await sleep(200);
  }
  return [
    ...costs,
    valueRow("Dashboard: from a call to its row, p50", "ms", median(delays), atMost(250)),
    valueRow(`Dashboard: the same, the slowest of ${SAMPLES}`, "ms", percentile(delays, 1), atMost(250)),
  ];
}

async function historyRows(page: Page, home: string): Promise<Row[]> {
  const started = Date.now();
  const dashboard = startDashboard(home);
  await page.goto((await dashboard.url()).href);
  await page.getByRole("progressbar").waitFor();
  await page.getByRole("progressbar").waitFor({ state: "detached", timeout: 0 });
  const perSecond = (1000 * MESSAGES) / (Date.now() - started);

  const views: number[] = [];
  while (views.length < 5) {
    await sleep(500);
    await page.reload({ waitUntil: "commit" });
    views.push((await drawn(page, "")) - Number(await page.evaluate("performance.timeOrigin")));
  }
  await page.getByRole("button", { name: "Audit search" }).click();
  const searches: number[] = [];
  for (const user of [1, 1001, 2001, 3001, 4001]) {
    const text = `user-${user}/.ssh`;
    await page.getByRole("searchbox").focus();
    await page.keyboard.press("ControlOrMeta+A");
    const [typed, shown] = [Date.now(), drawn(page, text)];
    await page.keyboard.insertText(text);
    searches.push((await shown) - typed);
  }
  const { megabytes } = dashboard;
  await dashboard.kill();
  return [
    valueRow("Dashboard: indexing a million messages, page open", "a second", perSecond, atLeast(50_000)),
    valueRow("Dashboard: from a reload to the drawn feed", "ms", median(views), VIEW_TARGET),
    valueRow("Dashboard: from typing to one of the oldest messages", "ms", median(searches), VIEW_TARGET),
    valueRow("Dashboard: memory after that", "MB", megabytes),
  ];
}

export const benchDashboard = async (): Promise<Report> => ({ targets: await onPage(liveRows) });

export async function benchHistory(): Promise<Report> {
  const home = newHome();
  await fillAudit(home, MESSAGES);
  return { targets: [...(await onPage((page) => historyRows(page, home))), ...(await indexRows(home))] };
}
