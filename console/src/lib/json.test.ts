import { expect, test } from "vitest";
import { leaves, pieces, prettyLines, rawLines, type Lines } from "./json";

const shown = (lines: Lines) =>
  lines.starts.map((_, at) =>
    pieces(lines, at)
      .map(({ text }) => text)
      .join(""),
  );

test.each(['{"a":[1,{"b":null}],"c":{},"d":[],"e":"x\\"{,\\\\"}', " [ [ ] , { } ]\n", '"text"', "5"])(
  "%s is laid out as usual",
  (text) => {
    expect(shown(prettyLines(text)).join("\n")).toBe(JSON.stringify(JSON.parse(text), null, 2));
  },
);

test("numbers, repeated keys and the order of keys are shown as they came", () => {
  expect(shown(prettyLines('{"2":9007199254740993,"1":1.10,"1":1E400}'))).toEqual([
    "{",
    '  "2": 9007199254740993,',
    '  "1": 1.10,',
    '  "1": 1E400',
    "}",
  ]);
});

test("raw text is cut into lines without splitting a character", () => {
  expect(shown(rawLines("ab😀cd\ne", 3))).toEqual(["ab😀", "cd", "e"]);
});

test("each value has the path that a rule would use", () => {
  const found = leaves('{"a":[{"b":1.0},true],"c.d":{"":"x"},"_event":null,"e":{}}', 10).map(
    ({ path, json }) => `${path} ${json}`,
  );
  expect(found).toEqual(["a.0.b 1.0", "a.1 true", '["c.d"][""] "x"', "_body._event null"]);
});

test("one enormous string is read and shown in part", () => {
  const text = JSON.stringify({ file: "ab\n".repeat(1_000_000) });
  expect(leaves(text, 10)).toHaveLength(1);
  expect(shown(prettyLines(text))[1]!.length).toBeLessThan(3000);
});
