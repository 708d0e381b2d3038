import { expect, test } from "vitest";
import { parseLine } from "../../engine/wire/parse-line.js";

const HTTP = '"http":{"method":"POST","headers":[["traceparent","00-1"]]}';
const lineWith = (members: string) => parseLine(Buffer.from(`{"id":1${members},"message":{}}\n`));

test("the two lines of an HTTP exchange have their request parsed once", () => {
  const { head: asked } = lineWith(`,"conn":"c1",${HTTP},"from":"client"`);
  const { head: answered } = lineWith(`,"conn":"c1",${HTTP},"from":"server","last":true`);
  expect([asked.from, asked.last, answered.from, answered.last]).toEqual(["client", undefined, "server", true]);
  expect(answered.http).toBe(asked.http);
});

test.each([
  ',"from":"server"',
  ',"from":"client","last":false',
  ',"last":true,"from":"client"',
  ',"from":"server","session":"a","from":"client"',
  ',"session":",\\"from\\":\\"server\\""',
])("the head %s reads as JSON.parse reads it", (members) => {
  expect(lineWith(members).head).toEqual(JSON.parse(`{${members.slice(1)}}`));
});

test.each([',,"from":"client"', ',"http":{"method":"GET","headers":[],"from":"client"', ',"from":"other"'])(
  "the head %s is an error",
  (members) => {
    expect(lineWith(members).form).toBe("error");
  },
);
