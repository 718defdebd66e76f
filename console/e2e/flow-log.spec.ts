import { execFile } from "node:child_process";
import { createHmac } from "node:crypto";
import { promisify } from "node:util";
import { click, expect, node, test } from "./fixtures.ts";

test("an event is found by search, explained, and replayed under today's rules", async ({
  page,
  open,
  hookweir,
  receiver,
}) => {
  const rules = (type: string) =>
    `routes: { shop: { branches: [{ when: [{ path: type, op: equals, value: ${type} }], to: ["${receiver.url}"] }] } }`;
  await hookweir.apply(rules("paid"));
  await open("/events");
  const refund = '{"type":"refunded","id":"ord_77","cents":9007199254740993}';
  await hookweir.send("shop", '{"type":"paid","id":"ord_76"}');
  await hookweir.send("shop", refund);
  const rows = page.getByRole("group", { name: "Events" }).getByRole("link");
  await expect(rows).toHaveText([/^Filtered/, /^Delivered/]);

  await page.getByLabel("Search payloads").fill("id=ord_77");
  await page.keyboard.press("Enter");
  await page.reload();
  await expect(rows).toHaveText([/refunded/]);
  await rows.click();
  await expect(page.getByRole("dialog")).toContainText('Found "refunded"');
  await expect(page.getByRole("group", { name: "Payload", exact: true })).toContainText("9007199254740993");

  await hookweir.apply(rules("refunded"));
  await click(page, "Replay…");
  await expect(page.getByText("today’s rules")).toBeVisible();
  await click(page, "Replay");
  await expect(page.getByText("HTTP 200")).toBeVisible();
  expect(receiver.bodies.at(-1)).toBe(refund);
});

test("a bulk retry shows its count and its progress", async ({ page, open, hookweir, receiver }) => {
  await hookweir.apply(
    `{ connections: { crm: { url: "${receiver.url}", retry: { delays: [1h] } } }, routes: { shop: { branches: [{ to: [crm] }] } } }`,
  );
  receiver.reply = { status: 503, body: "back soon" };
  for (const n of [1, 2, 3]) await hookweir.send("shop", `{"n":${n}}`);
  await open("/events?status=retrying");
  await expect(page.getByRole("link", { name: /^Retrying/ })).toHaveCount(3);
  await page
    .getByRole("link", { name: /^Retrying/ })
    .first()
    .click();
  await expect(page.getByRole("dialog")).toContainText(/HTTP 503.*back soon.*Next attempt in/);
  await page.keyboard.press("Escape");

  receiver.reply = { status: 200, body: "" };
  await click(page, "Retry all…");
  await click(page, "Retry 3 events");
  await expect(page.getByText("3 of 3")).toBeVisible();
  await page.getByLabel("Status").selectOption("delivered");
  await expect(page.getByRole("link", { name: /^Delivered/ })).toHaveCount(3);
});

test("markup in a payload, a header or a reply is only ever text", async ({ page, open, hookweir, receiver }) => {
  const markup = `<img src=x id=planted onerror="document.title='x'"><script id=planted>1</script><a id=planted href="javascript:1">`;
  await hookweir.apply(`
connections: { chat: { kind: slack, url: "${receiver.url}" } }
routes: { shop: { branches: [{ when: [{ path: note, op: exists }], to: [chat] }] } }`);
  receiver.reply = { status: 500, body: markup };
  const id = await hookweir.send("shop", JSON.stringify({ type: "<b id=planted>", note: markup, [markup]: 1 }), {
    "x-note": markup,
  });

  await open(`/events?event=${id}`);
  await page.getByText("What was sent").click();
  await page.getByText("Headers", { exact: true }).click();
  await expect(page.locator(".attempt pre").first()).toHaveText(markup);
  await expect(page.getByRole("group", { name: "Payload", exact: true })).toContainText("<script id=planted>");
  await expect(page.locator("#planted")).toHaveCount(0);

  await page.getByRole("link", { name: "Open on the canvas" }).click();
  await node(page, "connection:chat").click();
  await expect(page.getByRole("figure")).toContainText("<img src=x");
  await expect(page.locator("#planted")).toHaveCount(0);
});

test("copy as curl sends the same bytes again", async ({ page, open, hookweir, receiver }) => {
  await hookweir.apply(`routes: { shop: { branches: [{ to: ["${receiver.url}"] }] } }`);
  for (const body of [`{"a": "it's $(echo no) \`echo no\` \\n é"}`, '{\r\n\t"a": 1}\n']) {
    await open(`/events?event=${await hookweir.send("shop", body)}`);
    await expect(page.getByRole("link", { name: "Open on the canvas" })).toBeVisible();
    await click(page, "Copy as curl");
    await promisify(execFile)("sh", ["-c", await page.evaluate(() => navigator.clipboard.readText())], {
      env: { PATH: process.env.PATH },
    });
    await expect.poll(() => receiver.bodies.filter((sent) => sent === body).length).toBe(2);
  }
});

test("requests that a wrong secret rejected are routed once it is corrected", async ({
  page,
  open,
  hookweir,
  receiver,
}) => {
  await hookweir.apply(
    `routes: { shop: { source: { provider: github, secrets: [mistyped] }, branches: [{ to: ["${receiver.url}"] }] } }`,
  );
  await hookweir.send("shop", "{}", {
    "x-hub-signature-256": `sha256=${createHmac("sha256", "correct").update("{}").digest("hex")}`,
  });
  await open("/routes/shop");
  await node(page, "source").click();
  const secret = page.getByLabel("Secret", { exact: true });
  await secret.fill("oops");
  await secret.fill("");
  await expect(secret).toHaveAttribute("placeholder", /^Stored/);
  await secret.fill("correct");
  await click(page, "Backtest and save");
  await click(page, "Save");
  await expect(secret).toHaveValue("");

  await open("/events?status=rejected");
  await page.getByRole("link", { name: /^Rejected/ }).click();
  await click(page, "Verify again…");
  await click(page, "Verify again");
  await expect.poll(() => receiver.bodies).toEqual(["{}"]);
});
