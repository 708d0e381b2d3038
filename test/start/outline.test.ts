import fc from "fast-check";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { Outline } from "../../adapters/proxy/hub/outline.js";
import { fitOf } from "../../adapters/proxy/hub/resources.js";
import { applyEdits } from "../../engine/scan/edits.js";

const key = fc.string({ unit: fc.constantFrom(...'a"\\:,{}[] é'), maxLength: 4 });
const object = fc.dictionary(key, fc.oneof(key, fc.jsonValue({ stringUnit: fc.constantFrom(...'a"\\:,{}[] ') })));

// Not with JSON.parse: in Node 24.16 it can take a key with an escape for one that it has met before.
test("finds and replaces the members that a parser finds", () => {
  const property = fc.property(object, fc.constantFrom("", " ", "\t"), (value, indent) => {
    const bytes = Buffer.from(` ${JSON.stringify({ outer: value, last: 1 }, null, indent)}\r\n`);
    const { outer } = parse(bytes.toString());
    const outline = new Outline(bytes).child("outer");
    const after = (edits) => parse(applyEdits(bytes, edits).toString()).outer;
    expect(outline.isAmbiguous).toBe(false);
    expect(after(outline.complete({ added: 1 }))).toEqual({ ...outer, added: 1 });
    for (const name of Object.keys(outer)) {
      expect(outline.value(name)).toEqual(outer[name]);
      expect(after(outline.replace(name, "7"))).toEqual({ ...outer, [name]: 7 });
    }
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test("finds the end of a long string, whatever quotes and backslashes it has", () => {
  const piece = fc.oneof(
    fc.constantFrom('"', "\\", "\n", '":'),
    fc.tuple(fc.constantFrom("a", "\\"), fc.nat(70)).map(([letter, times]) => letter.repeat(times)),
  );
  const property = fc.property(fc.array(piece), fc.integer(), (pieces, id) => {
    const outline = new Outline(Buffer.from(JSON.stringify({ text: pieces.join(""), id })));
    expect([outline.text("text"), outline.id("id")]).toEqual([pieces.join(""), String(id)]);
  });
  fc.assert(property, { seed: 5, numRuns: 2000 });
});

test.each(['{"id":1,"id":2}', '{"id":1,"\\u0069d":2}', '{"id":1}{"a":2}', '{"\\x":1}'])("%s is ambiguous", (text) => {
  expect(new Outline(Buffer.from(text)).isAmbiguous).toBe(true);
});

test.each([
  ["db://{table}/rows", "db://users/rows", 10],
  ["db://{table}/rows", "db://users/columns", -1],
  ["file:///{+path}", "file:///a/b", 8],
  ["ab{x}bc", "abc", -1],
  ["plain://a", "plain://ab", -1],
])("the template %s fits %s by %i", (template, uri, fit) => {
  expect(fitOf(template, uri)).toBe(fit);
});
