import { Draft } from "../src/config/draft.ts";
import { click, expect, node, save, test } from "./fixtures.ts";

test("a scheduled route that sends mail is made by form, and Run leads to its event", async ({
  page,
  open,
  hookweir,
  receiver,
}) => {
  await open("/new");
  await page.getByLabel("Events come from").selectOption("schedule");
  await page.getByLabel("Cron").fill("0 3 29 2 *");
  await page.getByLabel("Time zone").fill("Europe/Berlin");
  await click(page, "Create route");

  await click(page, "Run schedule");
  await page.getByLabel("Payload").fill('{"type":"by.hand"}');
  await click(page, "Run");
  await expect(page.getByRole("dialog", { name: /by\.hand/ })).toContainText("OriginManual");
  await click(page, "Close");

  await page.getByLabel("Send to").selectOption("new:email");
  await page.getByLabel("Mail server").fill(`smtp://${new URL(receiver.url).host}`);
  await page.getByLabel("From").fill("hooks@example.com");
  await page.getByLabel("To", { exact: true }).fill('ops@example.com, "Sales, EU" <eu@example.com>');
  await click(page, "Add destination");
  await page.getByRole("link", { name: "Open the canvas" }).and(page.locator(".done a")).click();
  await expect(node(page, "source")).toHaveText("Schedule0 3 29 2 *");
  await expect(page.getByText("Unverified").or(page.getByLabel("inbound URL"))).toHaveCount(0);
  expect(await hookweir.api("GET", "/config")).toMatchObject({
    config: {
      routes: { schedule: { source: { schedule: { cron: "0 3 29 2 *", time_zone: "Europe/Berlin" } } } },
      connections: { email: { kind: "email", email: { to: ["ops@example.com", '"Sales, EU" <eu@example.com>'] } } },
    },
  });
});

test("an endpoint that only replies is drawn, previewed and called", async ({ page, open, hookweir }) => {
  await hookweir.apply("schemas: { order: { type: object, required: [sku] } }\nroutes: { api: {} }");
  await open("/routes/api");
  await node(page, "source").click();
  await page.getByText("Endpoints", { exact: true }).click();
  await click(page, "Endpoint");
  const row = page.getByRole("group", { name: "Endpoint 1" });
  await row.getByLabel("Path").fill("/orders/{id}");
  await row.getByLabel("Schema").selectOption("order");
  await click(page, "Add filter");
  await page.getByLabel("post_orders_id").check();
  await page.getByLabel("Answer the caller").selectOption("written");
  await page.getByLabel("Status").fill("201");
  await page.getByLabel("Body", { exact: true }).fill("<b>{{_request.params.id}}</b>");
  await expect(node(page, "filter:0")).toContainText("Replies 201");

  const call = page.getByRole("region", { name: "Call" });
  await page.getByLabel("Sample event").selectOption("pasted");
  await page.getByLabel("Request path").fill("/orders/7");
  await page.getByLabel("Pasted payload").fill("{}");
  await expect(call).toContainText(/Invalid body.*sku/);
  await page.getByLabel("Pasted payload").fill('{"sku":"a"}');
  await expect(call.getByLabel("Reply")).toHaveText("<b>7</b>");
  await save(page);

  await click(page, "Run api");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Request path").fill("orders/8");
  await dialog.getByLabel("Payload").fill('{"sku":"a"}');
  await click(page, "Run");
  await expect(dialog.getByLabel("Reply")).toHaveText("<b>8</b>");
  await expect(dialog).toContainText("Endpoint post_orders_id");
  await page.getByRole("link", { name: "Open on the canvas" }).click();
  await expect(page.getByRole("region", { name: "Sample" }).getByLabel("Reply")).toHaveText("<b>8</b>");
});

test("edits keep the schemas, sources and replies that they do not show", async ({
  page,
  open,
  hookweir,
  receiver,
}) => {
  await hookweir.apply(`
alerts: crm
schemas: { order: { properties: { id: { maximum: 9007199254740993 } } }, unused: { const: 1.10 } }
connections: { crm: { url: "${receiver.url}" } }
routes:
  bot: { source: { telegram: { token: "1:never-shown", api_url: "${receiver.url}" } } }
  api:
    endpoints: [GET /, { method: POST, path: /orders, name: create, schema: order }]
    refusals: { not_found: { body: { message: none } } }
    reply: { status: 202 }
    wait: false
    openapi: true
    cors: "*"
    form: { redirect: "https://example.com/thanks" }
    branches:
      - { name: first, endpoint: create, to: [crm], respond: { pass_on: true, within: 3s } }
      - { handles: invalid, respond: {} }`);
  const before = await hookweir.yaml();
  await open("/routes/api");
  await node(page, "filter:0").click();
  await page.getByLabel("Name", { exact: true }).fill("second");
  await save(page);
  // This one sends the whole config, and prunes what is left out.
  await click(page, "Rename the route");
  await page.getByRole("dialog").getByLabel("Name").fill("api2");
  await click(page, "Rename");
  await expect(page.getByRole("heading", { name: "api2" })).toBeVisible();
  // The order of routes means nothing, and a draft keeps every digit.
  const after = before.replace("first", "second").replace(" api:", " api2:");
  expect(new Draft(await hookweir.yaml()).get([])).toEqual(new Draft(after).get([]));
});
