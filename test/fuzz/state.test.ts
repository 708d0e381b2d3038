import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Control } from "../../engine/control/control.js";
import { FileStore } from "../../engine/state/file-store.js";
import { tempFolder } from "../support/engines.js";
import { chunkSizes, jsonValue, mutated } from "./generators.js";
import { cases, chunksOf } from "./support.js";

const HOUR = 3_600_000;
const MARKER = Buffer.from("mw\x00\x01", "latin1");

const fields = fc.record({
  int: fc.integer(),
  number: fc.double(),
  text: fc.string({ unit: "binary" }),
  // Now and then one is larger than the reader's buffer.
  ints: fc.oneof(
    { weight: 30, arbitrary: fc.int32Array({ maxLength: 80, size: "max" }) },
    fc.integer({ min: 60_000, max: 70_000 }).map((length) => new Int32Array(length).fill(length)),
  ),
  blob: fc.oneof(fc.uint8Array(), fc.constant(MARKER)).map((bytes) => Buffer.from(bytes).toString("hex")),
});
const junk = fc
  .array(fc.oneof(fc.constantFrom(MARKER, Buffer.alloc(4, 255), Buffer.from([20, 0, 0, 0])), fc.uint8Array()))
  .map((parts) => Buffer.concat(parts));
/** Each gives what stands on the disk in place of a record. */
const mishap = fc.oneof(
  fc.constant(undefined),
  fc.nat().map((place) => (bytes: Buffer) => bytes.subarray(0, place % 12)),
  fc.tuple(fc.nat(), fc.nat(7)).map(
    ([place, bit]) =>
      (bytes: Buffer) =>
        bytes.map((byte, at) => (at === place % bytes.length ? byte ^ (1 << bit) : byte)),
  ),
  fc
    .nat()
    .map(
      (place) => (bytes: Buffer) =>
        Buffer.concat([
          bytes.subarray(0, place % bytes.length),
          Buffer.from(bytes.subarray(place % bytes.length, (place % bytes.length) + 1).map((byte) => ~byte)),
        ]),
    ),
  junk.map((bytes) => () => bytes),
);

test("the journal gives each intact record once and in order, whatever stands between, and however it arrives", () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const home = tempFolder();
  const journal = new FileStore(home).journal(HOUR);
  onTestFinished(() => journal.close());
  const pathOf = (name: string) => join(home, "state/v1", readdirSync(join(home, "state/v1"))[0], name);
  let count = 0;
  const holds = (records, sizes) => {
    const parts = records.map(([{ int, number, text, ints, blob }, spoil]) => {
      const name = `written-${count++}`;
      const stream = journal.stream(name, () => {});
      stream
        .record(Date.now() + HOUR)
        .int(int)
        .number(number)
        .text(text)
        .ints(ints)
        .blob(Buffer.from(blob, "hex"));
      stream.append();
      const bytes = readFileSync(pathOf(name));
      return spoil ? spoil(bytes) : bytes;
    });
    const read = [];
    const name = `read-${count++}`;
    const stream = journal.stream(name, (record) => {
      const [int, number, text, ints] = [record.int(), record.number(), record.text(), record.ints()];
      read.push({ int, number, text, ints: ints.join(), blob: record.blob().toString("hex") });
    });
    const whole = Buffer.concat(parts);
    for (const chunk of chunksOf(
      whole,
      sizes.map((size) => size * Math.ceil(whole.length / 400)),
    )) {
      appendFileSync(pathOf(name), chunk);
      journal.turn++;
      stream.catchUp(Date.now());
    }
    expect(read).toEqual(records.filter(([, spoil]) => !spoil).map(([each]) => ({ ...each, ints: each.ints.join() })));
  };
  journal.stream("first", () => {}).catchUp(Date.now());
  fc.assert(
    fc.property(
      fc.array(fc.tuple(fields, fc.oneof(fc.constant(undefined), mishap)), { maxLength: 8 }),
      chunkSizes,
      holds,
    ),
    cases(150),
  );
});

test("a ledger gives each whole entry once and in order, whatever stands between, and however it arrives", () => {
  const home = tempFolder();
  const store = new FileStore(home);
  let count = 0;
  const entry = fc.record({ mark: fc.constant("whole"), text: fc.string({ unit: "binary" }) });
  const holds = (steps, sizes) => {
    const name = `ledger-${count++}`;
    const read = [];
    const ledger = store.ledger(name, {
      apply: (value) => value?.mark && read.push(value),
      clear: () => read.splice(0),
    });
    for (const [debris, each] of steps) {
      for (const chunk of chunksOf(debris, sizes)) {
        appendFileSync(join(home, `${name}.jsonl`), chunk);
        ledger.catchUp();
      }
      ledger.append([each]);
    }
    expect(read).toEqual(steps.map(([, each]) => each));
  };
  fc.assert(
    fc.property(fc.array(fc.tuple(mutated(jsonValue), entry), { maxLength: 3 }), chunkSizes, holds),
    cases(100),
  );
});

test("no damage to control.jsonl turns the kill switch off, brings back a grant or undoes a reset", () => {
  const home = tempFolder();
  const path = join(home, "control.jsonl");
  const control = new Control(home);
  for (const isOn of [true, false, true]) control.setKilled(isOn);
  control.reset("local");
  control.revoke(control.grant({ kind: "tool", rules: [], digests: [], event: "e", reason: "", by: "terminal" }).id);
  const sparePath = join(home, "control-spare.json");
  const spare = readFileSync(sparePath);
  const holds = (bytes) => {
    writeFileSync(path, bytes);
    writeFileSync(sparePath, spare);
    const fresh = new Control(home);
    return fresh.isKilled && fresh.grants().length === 0 && fresh.epochOf("local") === control.epochOf("local");
  };
  fc.assert(fc.property(mutated(fc.constant(readFileSync(path))), holds), cases(200));
});
