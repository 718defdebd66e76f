// Writes src/generated from the SAM template and the config's JSON Schema, so that neither is defined twice.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { compile } from "json-schema-to-typescript";
import { parseDocument, visit, YAMLMap } from "yaml";

const ROOT = join(import.meta.dirname, "..", "..", "..");
const OUTPUT = join(import.meta.dirname, "..", "src", "generated");

/** The template, with each short form such as `!Ref X` written out. */
function readTemplate() {
  const document = parseDocument(readFileSync(join(ROOT, "infra", "template.yaml"), "utf8"));
  visit(document, {
    Value(_, node) {
      const name = node.tag?.match(/^!(\w+)$/)?.[1];
      if (!name) return;
      delete node.tag;
      const longForm = new YAMLMap();
      longForm.set(name === "Ref" || name === "Condition" ? name : `Fn::${name}`, node);
      return longForm;
    },
  });
  /** @type {unknown} */
  const template = document.toJS();
  return /** @type {{ Parameters: object }} */ (template);
}

/** @param {string} text */
function configTypes(text) {
  /** @type {unknown} */
  const parsed = JSON.parse(text);
  const schema = /** @type {{ definitions: Record<string, object> }} */ (parsed);
  schema.definitions.Secret = { tsType: "ConfigSecret" };
  schema.definitions.Value = { tsType: "unknown" };
  return compile(schema, "Config", { bannerComment: 'import type { ConfigSecret } from "../secret";', format: false });
}

const template = readTemplate();
const schema = readFileSync(join(ROOT, "docs", "hookweir.schema.json"), "utf8");
const names = Object.keys(template.Parameters).map((name) => JSON.stringify(name));

mkdirSync(OUTPUT, { recursive: true });
writeFileSync(join(OUTPUT, "config.ts"), await configTypes(schema));
writeFileSync(
  join(OUTPUT, "sources.ts"),
  `export type ParameterName = ${names.join(" | ")};
export const TEMPLATE: unknown = ${JSON.stringify(template)};
export const CONFIG_SCHEMA: unknown = ${schema};
`,
);
