import { test as base, expect, type Page } from "@playwright/test";
import { Hookweir, Receiver } from "./server.ts";

interface Fixtures {
  hookweir: Hookweir;
  receiver: Receiver;
  /** Opens a place in the console, signed in. */
  open: (place: string, token?: string) => Promise<void>;
}

export const test = base.extend<Fixtures>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  hookweir: async ({}, use) => {
    const server = new Hookweir();
    await server.start();
    await use(server);
    await server.stop();
  },
  // eslint-disable-next-line no-empty-pattern
  receiver: async ({}, use) => {
    const receiver = new Receiver();
    await receiver.start();
    await use(receiver);
    receiver.stop();
  },
  // Every test also fails on an uncaught error, a breach of the content security policy, or a request to another origin.
  page: async ({ page, hookweir }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => new URL(request.url()).origin !== hookweir.url && faults.push(request.url()));
    await use(page);
    expect(faults).toEqual([]);
  },
  open: ({ page, hookweir }, use) =>
    use(async (place, token = hookweir.token) => {
      const first = page.url() === "about:blank";
      await page.goto(`${hookweir.url}/#${place}`);
      if (!first) return;
      await page.getByLabel("Token").fill(token);
      await click(page, "Sign in");
      await expect(page.getByRole("navigation", { name: "Main" })).toBeVisible();
    }),
});

export const click = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
export const node = (page: Page, id: string) => page.locator(`.react-flow__node[data-id="${id}"]`);

export async function save(page: Page) {
  await click(page, "Backtest and save");
  await click(page, "Save");
  await expect(page.getByText(/Saved as version/)).toBeVisible();
}

export { expect };
