// Times depend on the machine, so they are printed. What is asserted is the bound on the work that keeps them low.

import type { Page } from "@playwright/test";
import { click, expect, test } from "./fixtures.ts";
import type { Api } from "./server.ts";

/** Starts watching, and gives a way to ask for the longest time that the page has been busy since. */
async function watchTasks(page: Page) {
  const tasks = await page.evaluateHandle(() => {
    const durations = [0];
    new PerformanceObserver((list) => durations.push(...list.getEntries().map(({ duration }) => duration))).observe({
      type: "longtask",
    });
    return durations;
  });
  return async () => Math.max(...(await tasks.jsonValue())) || "under 50";
}

test("the first load is under 200 KB, without the canvas", async ({ page, open }) => {
  await open("/");
  await expect(page.getByText("Filtered or waiting").last()).toBeVisible();
  const files = await page.evaluate(async () => {
    await document.fonts.ready;
    const entries = [
      ...performance.getEntriesByType("navigation"),
      ...performance.getEntriesByType("resource"),
    ] as PerformanceResourceTiming[];
    return entries
      .filter(({ name }) => !name.includes("/api/"))
      .map(({ name, encodedBodySize }) => ({ name, encodedBodySize }));
  });
  const total = files.reduce((sum, file) => sum + file.encodedBodySize, 0);
  console.log(`First load: ${total} bytes`);
  expect(total).toBeGreaterThan(50_000);
  expect(total).toBeLessThan(200_000);
  expect(files.filter(({ name }) => name.includes("RoutePage"))).toEqual([]);
});

test("a 4 MB payload opens with only the lines in view, and can be searched", async ({ page, open, hookweir }) => {
  await hookweir.apply("routes: { shop: {} }");
  const items = Array.from({ length: 80_000 }, (_, n) => ({ id: n, sku: `sku-${n}`, tags: ["a", "bcd"] }));
  const body = JSON.stringify({ type: "export", items, last: "the-end" });
  expect(body.length).toBeGreaterThan(3_900_000);
  await hookweir.send("shop", body);
  await open("/events");
  const row = page.getByRole("link", { name: /export/ });
  await row.waitFor();
  const [longest, start] = [await watchTasks(page), Date.now()];
  await row.click();
  await page.getByText('"sku-0"').waitFor();
  console.log(`4 MB payload: shown after ${Date.now() - start} ms, longest task ${await longest()} ms`);
  await page.getByLabel("Find in Payload").fill("the-end");
  await page.keyboard.press("Enter");
  await page.getByRole("group", { name: "Payload", exact: true }).scrollIntoViewIfNeeded();
  await expect(page.getByText('"the-end"')).toBeInViewport();
  expect(await page.locator(".line").count()).toBeLessThan(100);
});

test("a long log scrolls to its end with only the rows in view", async ({ page, open, hookweir }) => {
  const length = Number(process.env.LOG_EVENTS ?? 2000);
  await hookweir.apply("routes: { shop: { source: { split: _body } } }");
  for (let sent = 0; sent < length; sent += 1000) {
    await hookweir.send("shop", JSON.stringify(Array.from({ length: 1000 }, (_, n) => ({ type: `item.${sent + n}` }))));
  }
  await expect
    .poll(async () => (await hookweir.api<Api["Stats"]>("GET", "/stats")).by_status.filtered, { timeout: 150_000 })
    .toBe(length);
  await open("/events?status=filtered");
  const list = page.getByRole("group", { name: "Events" });
  await list.waitFor();
  const longest = await watchTasks(page);
  const frames = await list.evaluate(async (list) => {
    const gaps: number[] = [];
    for (let last = performance.now(); list.parentElement!.textContent.includes("loaded");) {
      list.scrollTop += 400;
      await new Promise(requestAnimationFrame);
      gaps.push(performance.now() - last);
      last = performance.now();
    }
    return gaps.sort((a, b) => a - b);
  });
  const frame = (share: number) => frames[Math.floor(frames.length * share)]!.toFixed(0);
  console.log(
    `Scrolling ${length} events: median frame ${frame(0.5)} ms, 95% ${frame(0.95)} ms, longest task ${await longest()} ms`,
  );
  await expect(page.getByText(`${length.toLocaleString("en")} events`, { exact: true })).toBeVisible();
  expect(await list.getByRole("link").count()).toBeLessThan(60);
  await click(page, "Back to live");
  await expect(page.getByText("100 events loaded")).toBeVisible();
});
