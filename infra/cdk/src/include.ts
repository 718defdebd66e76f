import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { Asset } from "aws-cdk-lib/aws-s3-assets";
import { CfnInclude } from "aws-cdk-lib/cloudformation-include";
import type { Construct } from "constructs";

import { type CodeLocation, expand } from "./expand";
import { type Parameters, render } from "./render";

function upload(scope: Construct, folder: string, name: string): CodeLocation {
  const path = [join(folder, `${name}.zip`), join(folder, name)].find(existsSync);
  if (!path) {
    throw new Error(`${folder} has no ${name}.zip: choose an architecture that this package has, or set \`code\``);
  }
  const asset = new Asset(scope, `Code-${name}`, { path });
  return { S3Bucket: asset.s3BucketName, S3Key: asset.s3ObjectKey };
}

/** The SAM template's resources and outputs, under their own logical ids, with the functions' code from `code`. */
export function include(scope: Construct, parameters: Parameters, code: string): CfnInclude {
  const template = expand(render(parameters), (name) => upload(scope, code, name));
  // CfnInclude reads only files. Tokens survive the trip, since they are text and this process knows them.
  const folder = mkdtempSync(join(tmpdir(), "hookweir-"));
  try {
    const templateFile = join(folder, "template.json");
    writeFileSync(templateFile, JSON.stringify(template));
    return new CfnInclude(scope, "Template", { templateFile });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
