import { click, expect, test } from "./fixtures.ts";

test("a first run goes from a token to a delivered event", async ({ page, open, receiver }) => {
  await open("/");
  await page.getByRole("link", { name: "Create a route" }).click();
  await page.getByRole("radio", { name: "Generic" }).check();
  await page.getByLabel("Route name").fill("shop");
  await click(page, "Create route");
  await expect(page.getByText("Unverified")).toBeVisible();

  await page.getByLabel("Signing secret").fill("a-secret-for-this-test");
  await click(page, "Save secret");
  await expect(page.getByText("Verified", { exact: true })).toBeVisible();
  await click(page, "Copy inbound URL");
  const url = await page.evaluate(() => navigator.clipboard.readText());
  const body = '{"type": "order.paid"}';
  await fetch(url, { method: "POST", body, headers: { "x-webhook-secret": "a-secret-for-this-test" } });
  await expect(page.getByRole("link", { name: /Paused order\.paid/ })).toBeVisible();
  await click(page, "Send a test event");
  await expect(page.getByRole("link", { name: /Paused order\.paid/ })).toHaveCount(2);

  await page.getByLabel("Destination URL").fill(receiver.url);
  await click(page, "Add destination");
  await click(page, "Activate");
  await expect(page.getByRole("link", { name: /Delivered order\.paid/ })).toHaveCount(2);
  expect(receiver.bodies).toContain(body);
});

test("a wrong token is refused, and signing out forgets the right one", async ({ page, hookweir }) => {
  await page.goto(hookweir.url);
  await page.getByLabel("Token").fill("wrong");
  await click(page, "Sign in");
  await expect(page.getByRole("alert")).toContainText("not valid");
  await page.getByLabel("Token").fill(hookweir.token);
  await click(page, "Sign in");
  await click(page, "Sign out");
  await page.reload();
  await expect(page.getByLabel("Token")).toBeVisible();
});
