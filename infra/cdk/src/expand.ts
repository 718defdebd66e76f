// Does the little of SAM's transform that the template uses, so that CDK's aspects and checks see plain resources.
// The logical ids are the ones that SAM gives.

import { basename } from "node:path";

import { isObject, type JsonObject, type Rendered, type Resource } from "./render";

export type CodeLocation = { S3Bucket: string; S3Key: string };

function merged(shared: JsonObject, own: JsonObject): JsonObject {
  const result = { ...shared };
  for (const [key, value] of Object.entries(own)) {
    const under = shared[key];
    result[key] = isObject(under) && isObject(value) ? merged(under, value) : value;
  }
  return result;
}

function schedule(functionId: string, name: string, event: Resource): Record<string, Resource> {
  if (event.Type !== "Schedule") throw new Error(`${functionId} has an event of the unknown type ${event.Type}`);
  const rule = functionId + name;
  return {
    [rule]: {
      Type: "AWS::Events::Rule",
      Properties: {
        ScheduleExpression: event.Properties.Schedule as string,
        Targets: [{ Id: `${rule}LambdaTarget`, Arn: { "Fn::GetAtt": [functionId, "Arn"] } }],
      },
    },
    [`${rule}Permission`]: {
      Type: "AWS::Lambda::Permission",
      Properties: {
        Action: "lambda:InvokeFunction",
        FunctionName: { Ref: functionId },
        Principal: "events.amazonaws.com",
        SourceArn: { "Fn::GetAtt": [rule, "Arn"] },
      },
    },
  };
}

export function expand(template: Rendered, locate: (name: string) => CodeLocation): Omit<Rendered, "Globals"> {
  const resources = { ...template.Resources };
  for (const [id, resource] of Object.entries(template.Resources)) {
    if (resource.Type !== "AWS::Serverless::Function") continue;
    const { CodeUri, Events = {}, ...properties } = merged(template.Globals.Function, resource.Properties);
    const Code = locate(basename(CodeUri as string));
    resources[id] = { ...resource, Type: "AWS::Lambda::Function", Properties: { ...properties, Code } };
    for (const [name, event] of Object.entries(Events as Record<string, Resource>)) {
      Object.assign(resources, schedule(id, name, event));
    }
  }
  return { Resources: resources, Outputs: template.Outputs };
}
