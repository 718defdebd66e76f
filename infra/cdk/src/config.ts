// The config becomes part of the CloudFormation template, so no secret may be written in it.
// The config's own JSON Schema says where secrets stand.

import { Token } from "aws-cdk-lib";

import type { Config } from "./generated/config";
import { CONFIG_SCHEMA } from "./generated/sources";
import { isObject } from "./render";
import { ConfigSecret } from "./secret";

interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | false;
}

const root = CONFIG_SCHEMA as Schema & { definitions: Record<string, Schema> };

function definitionName(schema: Schema): string | undefined {
  return schema.$ref?.split("/").at(-1);
}

/** The schema, and each that it refers to or offers as a choice. */
function forms(schema: Schema): Schema[] {
  const named = root.definitions[definitionName(schema) ?? ""];
  const choices = [named ?? [], schema.anyOf ?? [], schema.oneOf ?? [], schema.allOf ?? []].flat();
  return [schema, ...choices.flatMap(forms)];
}

function write(value: unknown, schemas: Schema[], place: string, found: ConfigSecret[]): unknown {
  const all = schemas.flatMap(forms);
  const is = (name: string) => all.some((schema) => definitionName(schema) === name);
  const refusal = (reason: string) => new Error(`${place}: ${reason}`);

  if (value instanceof ConfigSecret) {
    if (!is("Secret")) throw refusal("no secret can stand here");
    found.push(value);
    return value.written;
  }
  if (value === null || value === undefined || is("Value")) return value;
  if (Array.isArray(value)) {
    const items = all.flatMap((schema) => schema.items ?? []);
    if (items.length === 0) throw refusal("no list can stand here");
    return value.map((item, index) => write(item, items, `${place}[${index}]`, found));
  }
  if (is("Secret"))
    throw refusal("use ConfigSecret.fromSecret, fromParameter or notSecret, since the template shows this");
  if (is("Destination") && typeof value === "string" && (value.includes(":") || Token.isUnresolved(value))) {
    throw refusal("a URL may be a secret: write { url: ConfigSecret... }");
  }
  if (!isObject(value)) return value;

  const entries = Object.entries(value).map(([key, child]) => {
    const inner = all.flatMap((schema) => schema.properties?.[key] ?? (schema.additionalProperties || []));
    // A misspelt key could hold a secret.
    if (inner.length === 0) throw refusal(`\`${key}\` is not a key here`);
    return [key, write(child, inner, `${place}.${key}`, found)];
  });
  return Object.fromEntries(entries);
}

/** The config as the admin API takes it, and the secrets to which it refers. */
export function writeConfig(config: Config): { written: unknown; secrets: ConfigSecret[] } {
  const secrets: ConfigSecret[] = [];
  return { written: write(config, [root], "config", secrets), secrets };
}
