import { expect, test } from "vitest";
import { Draft, Num, readValue, showValue, toJson } from "./draft";

test("an edit keeps every digit, the comments and the order of keys", () => {
  const text = '# Mine\na: [ 9007199254740993, 1.10, 1e400, -0.0, 007 ]\nb: { "2": x, "1": z }\n';
  const next = new Draft(text).set(["c"], new Num("0.30000000000000000001"));
  expect(next.text).toBe(`${text}c: 0.30000000000000000001\n`);
  expect(next.keys(["b"])).toEqual(["2", "1"]);
});

test.each(["007", "1.5", "true", "no", "on", "null", "", "{{a}}", "a: b", "a\nb", "*x", "# x"])(
  "the text %j stays text",
  (text) => {
    const next = new Draft("a: { b: 1 }").set(["a", "b"], text);
    expect(new Draft(next.text).get(["a", "b"])).toBe(text);
    expect(next.text).not.toMatch(/b: (no|on)\b/);
  },
);

test("one item without brackets reads and grows as a list", () => {
  const draft = new Draft("to: crm");
  expect(draft.string(["to", 0])).toBe("crm");
  expect(draft.push(["to"], "sales").get(["to"])).toEqual(["crm", "sales"]);
});

test("an edit through an alias leaves the original alone", () => {
  const next = new Draft("a: &x { n: one }\nb: *x").set(["b", "n"], "two");
  expect([next.string(["a", "n"]), next.string(["b", "n"])]).toEqual(["one", "two"]);
});

test("a renamed key keeps its place, and an emptied parent goes", () => {
  const draft = new Draft("m: { a: x, b: y }\nn: { a: x }");
  expect(draft.rename(["m", "a"], "z").keys(["m"])).toEqual(["z", "b"]);
  expect(draft.setOrDrop(["n", "a"], undefined).keys([])).toEqual(["m"]);
});

test("an edited draft reads as its text does, and the one before it is untouched", () => {
  const first = new Draft("a: &x { p: 1.0 }\nb: *x\nc: { <<: *x, l: one }\n");
  const next = first
    .set(["b", "m"], { k: new Num("2.50"), gone: undefined, none: null })
    .push(["c", "l"], "007")
    .rename(["a", "p"], "z");
  expect(next.get([])).toStrictEqual(new Draft(next.text).get([]));
  expect(first.set(["d"], true).text).toBe(`${first.text}d: true\n`);
});

test("broken YAML gives its line", () => {
  expect(new Draft("a: 1\nb: }\n").error?.line).toBe(2);
});

test.each(["paid", "5", '"5"', '"true"', "12345678901234567890.10", '["a", 1.0]', '{"a": null}', '"a\\nb"'])(
  "the typed value %s comes back as typed",
  (text) => {
    expect(showValue(readValue(text))).toBe(text);
  },
);

test("a number is not its text", () => {
  expect([toJson(readValue("5")), toJson(readValue('"5"')), toJson(readValue("05"))]).toEqual(["5", '"5"', '"05"']);
});
