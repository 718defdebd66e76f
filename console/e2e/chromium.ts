import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** The machine's own Chromium, kept off the network. */
export const launchOptions = () => ({
  executablePath: execFileSync(join(import.meta.dirname, "../../scripts/chromium"), { encoding: "utf8" }).trim(),
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
});
