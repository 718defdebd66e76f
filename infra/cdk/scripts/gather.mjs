// Copies in what `npm pack` takes from outside this folder: the Lambda zips and the licence.

import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";

const PACKAGE = join(import.meta.dirname, "..");
const ROOT = join(PACKAGE, "..", "..");
const zips = join(ROOT, "target", "package", "lambda");

if (!existsSync(zips)) throw new Error(`${zips} is missing: run \`make package\``);
rmSync(join(PACKAGE, "lambda"), { recursive: true, force: true });
cpSync(zips, join(PACKAGE, "lambda"), { recursive: true });
cpSync(join(ROOT, "LICENSE"), join(PACKAGE, "LICENSE"));
