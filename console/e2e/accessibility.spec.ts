import { AxeBuilder } from "@axe-core/playwright";
import { expect, node, test } from "./fixtures.ts";

const LOOKS = [
  ["light", 1440],
  ["dark", 390],
] as const;

for (const [colorScheme, width] of LOOKS) {
  test(`axe finds nothing on any page, ${colorScheme} at ${width} px`, async ({ page, open, hookweir, receiver }) => {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.setViewportSize({ width, height: 900 });
    await hookweir.apply(`
connections: { chat: { kind: slack, url: "${receiver.url}" } }
routes: { shop: { branches: [{ when: [{ path: type, op: exists }], to: [{ connection: chat, transform: { base: none, static: { text: Hi } } }] }] } }`);
    const id = await hookweir.send("shop", '{"type":"order.paid","total":5}');
    const check = async (shown: string) => {
      await expect(page.getByText(shown).filter({ visible: true }).first()).toBeVisible();
      await expect(page.getByLabel("Loading")).toHaveCount(0);
      const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
      expect
        .soft(
          violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
          page.url(),
        )
        .toEqual([]);
      expect
        .soft(
          await page.locator("main").evaluate((main) => main.scrollWidth - main.clientWidth),
          `overflow of ${page.url()}`,
        )
        .toBe(0);
    };

    await page.goto(hookweir.url);
    await check("Sign in");
    await page.goto("about:blank");
    const places = {
      "/": "order.paid",
      "/routes": "Copy URL",
      "/new": "Stripe",
      "/routes/shop/setup": "order.paid",
      "/events": "order.paid",
      [`/events?event=${id}`]: "Matched",
      "/connections": "Healthy",
      "/settings": "No tokens",
      "/settings/history": "Current",
      "/settings/accounts": "No limits",
      "/routes/shop": "Match",
    };
    for (const [place, shown] of Object.entries(places)) {
      await open(place);
      await check(shown);
    }
    await node(page, "filter:0").press("Enter");
    await check("Found");
    await node(page, "connection:chat").press("Enter");
    await check("in Slack");
    await page.getByRole("button", { name: "YAML" }).click();
    await check("nothing wrong");
  });
}
