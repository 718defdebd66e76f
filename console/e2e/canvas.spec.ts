import type { Locator, Page } from "@playwright/test";
import { click, expect, node, save, test } from "./fixtures.ts";

const order = (total: string) => `{"type":"order.paid","order":{"id":12345678901234567890123,"total":${total}}}`;
const field = (page: Page, path: string) =>
  page.getByRole("region", { name: "Sample" }).getByTitle(path, { exact: true });

async function drawFrom(page: Page, from: Locator, to: Locator, position?: { x: number; y: number }) {
  await from.locator(".source").hover();
  await page.mouse.down();
  await page.locator(".canvas").hover({ position: { x: 300, y: 80 }, force: true });
  await to.hover({ position, force: true });
  await page.mouse.up();
}

test("a rule that is drawn routes a real event", async ({ page, open, hookweir, receiver }) => {
  await hookweir.apply("routes: { shop: {} }");
  await hookweir.send("shop", order("20"));
  await hookweir.send("shop", order("250.10"));
  await open("/routes/shop");

  await field(page, "type").click();
  await field(page, "order.total").click();
  const total = page.getByRole("group", { name: "Condition 2" });
  await total.getByLabel("Operator").selectOption("greater_than");
  await total.getByLabel("Value").fill("300");
  await expect(node(page, "filter:0")).toContainText("No match");
  await expect(total).toContainText("Found 250.10");
  await total.getByLabel("Value").fill("100");
  await expect(node(page, "filter:0").getByRole("img", { name: "Holds" })).toHaveCount(2);

  await drawFrom(page, node(page, "filter:0"), page.locator(".canvas"), { x: 500, y: 120 });
  await page.getByLabel("Destination URL").fill(receiver.url);
  await page.getByLabel("Connection name").fill("crm");
  await click(page, "Add");
  await field(page, "order.id").click();
  await expect(page.getByRole("region", { name: "Preview" })).toContainText('{ "id": 12345678901234567890123}');

  await click(page, "Backtest and save");
  await expect(page.getByRole("region", { name: "Backtest" })).toContainText("Unchanged1Gain a delivery1");
  await click(page, "Save");
  await expect(page.getByText(/Saved as version/)).toBeVisible();
  await page.close();
  await hookweir.send("shop", order("99"));
  await hookweir.send("shop", order("101"));
  await expect.poll(() => receiver.bodies).toEqual(['{"id":12345678901234567890123}']);
});

test("nodes are dragged, connected and removed, and undo brings them back", async ({
  page,
  open,
  hookweir,
  receiver,
}) => {
  await hookweir.apply(`routes: { shop: { branches: [{ to: ["${receiver.url}"] }] } }`);
  await open("/routes/shop");
  await page.getByRole("button", { name: "Add filter" }).dragTo(page.locator(".canvas"));
  await expect(node(page, "filter:1")).toContainText("Needs a destination");
  await drawFrom(page, node(page, "filter:1"), page.locator('[data-id^="url:"]'));
  await expect(page.locator(".react-flow__edge")).toHaveCount(4);

  const before = await node(page, "source").getAttribute("style");
  await node(page, "source").dragTo(page.locator(".canvas"), { targetPosition: { x: 150, y: 150 }, steps: 5 });
  await expect(node(page, "source")).not.toHaveAttribute("style", before!);

  await node(page, "filter:0").press("Delete");
  await expect(page.locator(".react-flow__edge")).toHaveCount(2);
  await click(page, "Undo");
  await save(page);
  expect((await hookweir.yaml()).match(/id: "~/g)).toHaveLength(2);
  await hookweir.send("shop", "{}");
  // Two branches with one body send it once.
  await expect.poll(() => receiver.bodies).toEqual(["{}"]);
});

test("the canvas and the YAML share a draft, and lose no setting or secret", async ({
  page,
  open,
  hookweir,
  receiver,
}) => {
  await hookweir.apply(`
connections: { crm: { url: "${receiver.url}", headers: { x-key: never-shown }, timeout: 3s } }
routes:
  shop:
    source: { secrets: [never-shown-either], forward_headers: [x-trace] }
    max_waiting: 77
    branches:
      - name: first
        when: [{ not: [{ path: id, op: equals, value: 9007199254740993 }] }]
        transform: { static: { "2": 1.10, "1": "007", answer: "no" } }
        to: [crm]
  other: {}`);
  const before = await hookweir.yaml();
  await open("/routes/shop");
  await node(page, "filter:0").click();
  await page.getByLabel("Name", { exact: true }).fill("second");
  await click(page, "YAML");
  const yaml = page.getByRole("textbox", { name: "YAML" });
  const text = await yaml.inputValue();
  expect(text).not.toContain("never-shown");

  await yaml.fill(text.replace("op: equals", "op: equal"));
  await expect(page.getByRole("alert")).toContainText("not an operator");
  await expect(page.getByRole("button", { name: /^Line \d+/ })).toBeVisible();
  await yaml.fill(text.replace("second", "third"));
  await click(page, "Canvas");
  await expect(node(page, "filter:0")).toContainText("third");
  await save(page);
  expect(await hookweir.yaml()).toBe(before.replace("first", "third"));
  await hookweir.send("shop", "{}", { "x-webhook-secret": "never-shown-either" });
  await expect.poll(() => receiver.bodies).toEqual(['{"2":1.10,"1":"007","answer":"no"}']);
});

test("a draft survives a change to another route, and never overwrites one to its own", async ({
  page,
  open,
  hookweir,
}) => {
  await hookweir.apply("routes: { shop: {} }");
  await open("/routes/shop");
  await node(page, "source").click();
  await page.getByLabel("Largest body").fill("1MB");
  await hookweir.apply("routes: { other: {} }");
  await save(page);

  await page.getByLabel("Largest body").fill("2MB");
  await hookweir.apply("routes: { shop: { max_waiting: 5 } }");
  await click(page, "Backtest and save");
  await expect(page.getByRole("dialog").getByRole("alert")).toBeVisible();
  await click(page, "Cancel");
  await click(page, "Load their version");
  await expect(page.getByLabel("Largest body")).toHaveValue("");
});

test("Slack and Teams messages preview as cards", async ({ page, open, hookweir, receiver }) => {
  await hookweir.apply(`
connections: { sales: { kind: slack, url: "${receiver.url}" }, ops: { kind: teams, url: "${receiver.url}" } }
routes: { shop: { branches: [{ to: [sales, ops] }] } }`);
  await open("/routes/shop");
  await page.getByLabel("Sample event").selectOption("pasted");
  await page.getByLabel("Pasted payload").fill(order("250.10"));
  await node(page, "connection:ops").click();
  await expect(page.getByRole("figure", { name: "Teams message" })).toContainText("order.total250.10");
  await node(page, "connection:sales").press("Enter");
  await click(page, "Write the message");
  await field(page, "order.total").click();
  await expect(page.getByRole("figure", { name: "Slack message" })).toContainText("order.paid 250.10");
});
