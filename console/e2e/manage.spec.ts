import { click, expect, test } from "./fixtures.ts";
import type { Api } from "./server.ts";

test("a connection is added, edited, tested, paused and deleted", async ({ page, open, hookweir, receiver }) => {
  await open("/connections");
  await click(page, "New connection");
  await page.getByLabel("Destination URL").fill(receiver.url);
  await page.getByLabel("Connection name").fill("crm");
  await click(page, "Add connection");
  await click(page, "Edit crm");
  await page.getByText("Retries and limits").click();
  await page.getByLabel("Waits between them").pressSequentially("5s, 1m");
  await click(page, "Save");
  await click(page, "Test crm");
  await expect(page.getByRole("dialog")).toContainText("HTTP 200");
  expect(await hookweir.yaml()).toContain('["5s", "1m"]');
  await click(page, "Close");
  await click(page, "Pause crm");
  await expect(page.getByRole("row", { name: /crm/ })).toContainText("Paused");
  await click(page, "Resume crm");
  await click(page, "Delete crm");
  await click(page, "Delete");
  await expect(page.getByText("No connections yet")).toBeVisible();
});

test("a route keeps its URL through a rename, a delete, a restore and a rollback", async ({ page, open, hookweir }) => {
  await hookweir.apply("routes: { shop: {} }");
  const { url } = await hookweir.api<Api["RouteView"]>("GET", "/routes/shop");
  await open("/routes/shop");
  await click(page, "Rename the route");
  await page.getByLabel("Name", { exact: true }).fill("my store");
  await click(page, "Rename");
  await expect(page.getByRole("heading", { name: "my store" })).toBeVisible();
  await click(page, "Delete the route");
  await click(page, "Delete");
  await expect(page.getByText("Route your first webhook")).toBeVisible();
  await open("/settings/deleted");
  await click(page, "Restore");
  await expect(page.getByText("No deleted routes")).toBeVisible();
  await open("/settings/history");
  await page.getByRole("button", { name: "Roll back…" }).last().click();
  await click(page, "Roll back");
  await expect(page.getByText("Rolled back to version 1")).toBeVisible();
  await open("/routes/shop");
  await expect(page.getByRole("textbox", { name: "inbound URL" })).toHaveValue(url!);
});

test("a read-only token sees the rules and no way to change them", async ({ page, open, hookweir }) => {
  await hookweir.apply("routes: { shop: {} }");
  await open("/settings");
  await click(page, "New token");
  await page.getByLabel("Name", { exact: true }).fill("viewer");
  await page.getByLabel("Access").selectOption("read_only");
  await click(page, "Create token");
  const token = await page.getByRole("textbox", { name: "new token" }).inputValue();
  await click(page, "Close");
  await click(page, "Sign out");
  await page.getByLabel("Token").fill(token);
  await click(page, "Sign in");
  await open("/routes/shop");
  await expect(page.getByText("Generic")).toBeVisible();
  await expect(page.getByRole("button", { name: /Add filter|Pause|save|inbound URL/ })).toHaveCount(0);
});

test("an admin makes a plan and an account, sees its quota run low, and resurrects", async ({
  page,
  open,
  hookweir,
}) => {
  await open("/settings/plans");
  await click(page, "New plan");
  await page.getByLabel("Name", { exact: true }).fill("tiny");
  await page.getByLabel("Events a month").fill("5");
  await click(page, "Save");
  await page.getByRole("link", { name: "Accounts" }).click();
  await click(page, "New account");
  await page.getByLabel("Id", { exact: true }).fill("acme");
  await page.getByLabel("Plan", { exact: true }).selectOption("tiny");
  await click(page, "Save");
  await click(page, "Act in this account");
  await expect(page.getByText("of 5 events")).toBeVisible();

  hookweir.account = "acme";
  await hookweir.apply("routes: { shop: {} }");
  for (const n of [1, 2, 3, 4]) await hookweir.send("shop", `{"n":${n}}`);
  await expect(page.getByText("80% used")).toBeVisible();
  await click(page, "Acting in acme");
  await click(page, "Resurrect");
  await page.getByRole("dialog").getByRole("button", { name: "Resurrect" }).click();
  await expect(page.getByText(/brought back 0/)).toBeVisible();
});
