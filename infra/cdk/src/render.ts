// Settles the template's parameters, rules and conditions at synthesis. CloudFormation could not: its conditions
// cannot refer to resources, and a CDK app passes in keys, topics and subnets that it makes in the same stack.

import { Token } from "aws-cdk-lib";

import { TEMPLATE, type ParameterName } from "./generated/sources";

export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };
export type Parameters = Partial<Record<ParameterName, string | number>>;
export type Resource = JsonObject & { Type: string; Properties: JsonObject };

/** A SAM template without parameters or conditions. */
export interface Rendered {
  Globals: { Function: JsonObject };
  Resources: Record<string, Resource>;
  Outputs: JsonObject;
}

interface Declaration {
  Type: "String" | "Number";
  Default: string | number;
  AllowedValues?: (string | number)[];
  MinValue?: number;
  MaxValue?: number;
}

const template = TEMPLATE as Rendered & {
  Parameters: Record<string, Declaration>;
  Rules: Record<string, { RuleCondition: Json; Assertions: { Assert: Json; AssertDescription: string }[] }>;
  Mappings: Record<string, Record<string, JsonObject>>;
  Conditions: JsonObject;
};

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function checked(name: string, value: string | number, declared: Declaration): string {
  const { AllowedValues: allowed, MinValue: least = -Infinity, MaxValue: most = Infinity } = declared;
  if (Token.isUnresolved(value)) {
    if (allowed) throw new Error(`${name} must be known at synthesis`);
  } else if (allowed && !allowed.map(String).includes(String(value))) {
    throw new Error(`${name} must be one of ${allowed.join(", ")}, not ${value}`);
  } else if (declared.Type === "Number" && !(Number(value) >= least && Number(value) <= most)) {
    throw new Error(`${name} must be from ${least} to ${most}, not ${value}`);
  }
  return String(value);
}

/** Undefined stands for AWS::NoValue. */
function evaluate(node: Json | undefined, values: Map<string, string>): Json | undefined {
  const inner = (child: Json | undefined) => evaluate(child, values);
  if (Array.isArray(node)) return node.map(inner).filter((item) => item !== undefined);
  if (!isObject(node)) return node;

  const [only, ...others] = Object.entries(node);
  const [name, argument] = only && others.length === 0 ? only : [];
  const list = Array.isArray(argument) ? argument : [];
  switch (name) {
    case "Ref":
      return argument === "AWS::NoValue" ? undefined : (values.get(argument as string) ?? node);
    case "Condition":
      return inner(template.Conditions[argument as string]);
    case "Fn::If":
      return inner(inner(template.Conditions[list[0] as string]) ? list[1] : list[2]);
    case "Fn::Equals":
      return inner(list[0]) === inner(list[1]);
    case "Fn::Not":
      return !inner(list[0]);
    case "Fn::And":
      return list.every(inner);
    case "Fn::Or":
      return list.some(inner);
    case "Fn::FindInMap": {
      const [map, row, column] = list.map(inner) as [string, string, string];
      return template.Mappings[map]?.[row]?.[column];
    }
  }
  const entries = Object.entries(node).map(([key, child]) => [key, inner(child)]);
  return Object.fromEntries(entries.filter(([, child]) => child !== undefined)) as JsonObject;
}

export function render(parameters: Parameters): Rendered {
  const given: Record<string, string | number | undefined> = parameters;
  const unknown = Object.keys(given).find((name) => !(name in template.Parameters));
  if (unknown) throw new Error(`${unknown} is not one of the template's parameters`);
  const values = new Map<string, string>();
  for (const [name, declared] of Object.entries(template.Parameters)) {
    values.set(name, checked(name, given[name] ?? declared.Default, declared));
  }

  for (const rule of Object.values(template.Rules).filter((each) => evaluate(each.RuleCondition, values))) {
    const broken = rule.Assertions.find((assertion) => !evaluate(assertion.Assert, values));
    if (broken) throw new Error(broken.AssertDescription);
  }

  const present = (section: JsonObject) => {
    const kept: JsonObject = {};
    for (const [id, entry] of Object.entries(section)) {
      const { Condition = null, ...rest } = entry as JsonObject;
      if (Condition === null || evaluate({ Condition }, values)) kept[id] = rest;
    }
    return evaluate(kept, values);
  };
  return {
    Globals: evaluate(template.Globals, values),
    Resources: present(template.Resources),
    Outputs: present(template.Outputs),
  } as Rendered;
}
