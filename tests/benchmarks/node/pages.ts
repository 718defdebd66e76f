// Opens each address that it reads in a new tab with an empty cache, and prints what that took as a line of JSON.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const [executablePath, token] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});

for await (const address of createInterface({ input: process.stdin })) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.addInitScript(`sessionStorage.setItem("hookweir.token", ${JSON.stringify(token)});
    new MutationObserver(() => { window.drawnAt = performance.now(); }).observe(document, { childList: true, subtree: true });`);
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("response", (response) => {
    if (response.status() >= 400) errors.push(`${response.url()} answered ${String(response.status())}`);
  });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  let open = 0;
  page.on("request", () => open++);
  page.on("requestfinished", () => open--);
  page.on("requestfailed", () => open--);
  page.setDefaultTimeout(120_000);
  await page.goto(address);
  await page.getByRole("navigation", { name: "Main", includeHidden: true }).waitFor({ state: "attached" });
  // A page may load its code, then its data, then more of each, with pauses between.
  const isStill = `performance.now() - window.drawnAt > 400 && !document.querySelector(".skeleton")`;
  const deadline = Date.now() + 120_000;
  while (!(await page.evaluate<boolean>(isStill)) || open > 0) {
    if (Date.now() > deadline) throw new Error(`${address} never came to rest`);
    await sleep(100);
  }
  const wall_ms = await page.evaluate<number>("window.drawnAt");
  const { metrics } = await devtools.send("Performance.getMetrics");
  const cpu_ms = 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN);
  await page.close();
  console.log(JSON.stringify({ wall_ms, cpu_ms, errors }));
}
await browser.close();
