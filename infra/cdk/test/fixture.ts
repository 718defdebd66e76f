import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { App, Stack } from "aws-cdk-lib";

const FUNCTIONS = ["ingest", "consumer", "admin", "resurrect", "retention", "quota-reset", "scheduler", "source"];

const folder = mkdtempSync(join(tmpdir(), "hookweir-test-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** Stands in for the functions, which synthesis only copies. */
export const code = join(folder, "code");
mkdirSync(code);
for (const name of FUNCTIONS) writeFileSync(join(code, `${name}.zip`), name);

export function newApp(): App {
  return new App({ outdir: mkdtempSync(join(folder, "out-")) });
}

export function newStack(): Stack {
  return new Stack(newApp(), "test");
}
