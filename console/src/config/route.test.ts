import { expect, test } from "vitest";
import { graph } from "../canvas/graph";
import { Draft } from "./draft";
import { editEndpoint, endpoints } from "./endpoints";
import {
  addMapping,
  connect,
  destinationPath,
  disconnect,
  ownTransform,
  previewable,
  renameRoute,
  targets,
} from "./route";
import { sourceOf, switchSource, urlSettings } from "./source";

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
  const only = Draft.only(draft.text, "shop");
  expect([only.keys([]), only.keys(["routes"])]).toEqual([["routes", "connections"], ["shop"]]);
});

test("no two nodes overlap", () => {
  const { boxes } = graph(draft, "shop");
  const overlaps = boxes.flatMap((a) =>
    boxes.filter((b) => a !== b && a.x === b.x && a.y <= b.y && b.y < a.y + a.height),
  );
  expect([boxes.length, overlaps]).toEqual([6, []]);
});

const served = new Draft(`
schemas: { order: { properties: { total: { maximum: 9007199254740993 } } } }
routes:
  bot: { source: { telegram: { token: { kept: "***" } } }, max_waiting: 5 }
  api:
    endpoints: ["GET /orders/{orderId}", get /, /orders, { path: /orders/ }, { method: POST, path: /o, name: get_root }]
    branches:
      - { endpoint: [orders, get_orders_orderid], respond: {} }
      - { respond: { pass_on: true } }
`);

test("endpoints get the names that the server gives them", () => {
  expect(endpoints(served, "api").map(({ name }) => name)).toEqual([
    "get_orders_orderid",
    "get_root_2",
    "orders",
    "orders_2",
    "get_root",
  ]);
});

test("a branch follows its endpoint's new name, but not to one that is shared", () => {
  const selected = (name: string) =>
    editEndpoint(served, "api", 0, "name", name).get(["routes", "api", "branches", 0, "endpoint"]);
  expect(selected("show")).toEqual(["orders", "show"]);
  expect(selected("get_root")).toEqual(["orders", "get_orders_orderid"]);
});

test("a branch that writes its reply needs no destination, and one that passes a reply on does", () => {
  const filters = graph(served, "api").boxes.filter(({ type }) => type === "filter");
  expect(filters.map(({ warning }) => warning)).toEqual([undefined, "Needs a destination"]);
  expect(targets(previewable(served, "api"), "api").flatMap(({ uses }) => uses)).toEqual([{ branch: 1, index: 0 }]);
});

test("switching the source and back loses nothing", () => {
  const manual = switchSource(served, served, "bot", "manual");
  expect(sourceOf(manual, "bot")).toBe("manual");
  expect(switchSource(manual, served, "bot", "telegram").get([])).toEqual(served.get([]));
  expect(urlSettings(switchSource(served, served, "api", "sqs"), "api")).toEqual([["routes", "api", "endpoints"]]);
});

test.each(["a", "ab", "007"])("the editor's draft holds all of the route %s, and the schemas", (route) => {
  const body = "    reply:\n      body: |\n        routes:\n\n          a: x\u2028  b: y\n";
  const text = `routes:\n  a:\n${body}  "007":\n${body}  ab:\n${body}schemas:\n  order: { const: 1.10 }\n`;
  const whole = new Draft(text);
  expect(Draft.only(text, route).get([])).toEqual({
    routes: { [route]: whole.get(["routes", route]) },
    schemas: whole.get(["schemas"]),
  });
});
