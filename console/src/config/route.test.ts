import { expect, test } from "vitest";
import { graph } from "../canvas/graph";
import { Draft } from "./draft";
import { addMapping, connect, destinationPath, disconnect, ownTransform, renameRoute, targets } from "./route";

const draft = new Draft(`
connections: { sales: { kind: slack, url: { kept: "https://hooks.example.com/…" } } }
routes:
  inbox: {}
  shop:
    branches:
      - transform: { base: none, map: { id: order.id }, redact: { email: mask } }
        to: [sales, { url: { kept: "https://crm.example.com/…" }, id: "~1", transform: { base: none } }, { route: inbox }]
      - to: sales
`);

test("a destination that two branches use is one node", () => {
  const found = targets(draft, "shop").map(({ label, kind, uses }) => [label, kind, uses.length]);
  expect(found).toEqual([
    ["sales", "slack", 2],
    ["crm.example.com", "http", 1],
    ["inbox", "route", 1],
  ]);
});

test("connecting to a plain URL keeps its id, and not its transform", () => {
  const next = connect(draft, "shop", 1, targets(draft, "shop")[1]!);
  expect(next.get(destinationPath("shop", { branch: 1, index: 1 }))).toEqual({
    url: { kept: "https://crm.example.com/…" },
    id: "~1",
  });
});

test("removing a destination removes it from every branch", () => {
  expect(targets(disconnect(draft, "shop", targets(draft, "shop")[0]!.uses), "shop").map(({ label }) => label)).toEqual(
    ["crm.example.com", "inbox"],
  );
});

test("a destination's first mapping adds to what its branch produced", () => {
  const use = { branch: 0, index: 0 };
  const path = destinationPath("shop", use);
  const next = addMapping(ownTransform(draft, "shop", use, {}), [...path, "transform"], "customer.id", false);
  expect(next.get(path)).toEqual({
    connection: "sales",
    transform: { base: "none", map: { id: "order.id", "id-2": "customer.id" } },
  });
});

test("the routes that feed a renamed route follow it", () => {
  const next = renameRoute(draft, "inbox", "archive");
  expect(next.get(["routes", "archive"])).toEqual({ renamed_from: "inbox" });
  expect(targets(next, "shop").at(-1)?.key).toBe("route:archive");
});

test("the editor's draft holds one route, first, and every connection", () => {
  const only = draft.only("shop");
  expect([only.keys([]), only.keys(["routes"])]).toEqual([["routes", "connections"], ["shop"]]);
});

test("no two nodes overlap", () => {
  const { boxes } = graph(draft, "shop");
  const overlaps = boxes.flatMap((a) =>
    boxes.filter((b) => a !== b && a.x === b.x && a.y <= b.y && b.y < a.y + a.height),
  );
  expect([boxes.length, overlaps]).toEqual([6, []]);
});
