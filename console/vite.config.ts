import react from "@vitejs/plugin-react";
import { defineConfig } from "vitest/config";

export default defineConfig({
  // The console may be served under a gateway's stage.
  base: "./",
  plugins: [react()],
  // The content security policy allows no `data:` fonts.
  build: { assetsInlineLimit: 0 },
  test: { include: ["src/**/*.test.ts"] },
});
