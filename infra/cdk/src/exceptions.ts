// Where the construct departs from cdk-nag's AwsSolutions rules, and why.

import { Validations } from "aws-cdk-lib";
import type { IConstruct } from "constructs";

/** A rule, the paths within the construct to which the exception applies, and the reason. */
const EXCEPTIONS: [string, RegExp, string][] = [
  ["S1", /^Template\/Bucket$/, "Only the functions' roles reach it. CloudTrail data events give an audit if needed."],
  ["SQS3", /^Template\/(DeadLetter|SourceFailure)Queue$/, "It is where failed messages end."],
  ["SMG4", /^Template\/EncryptionKey$/, "Stored secrets cannot be read with any other value."],
  ["SMG4", /^Template\/AdminToken$/, "Operators hold copies. The admin API issues tokens that can be revoked."],
  ["APIG1", /^Template\/(Rest)?Stage$/, "Inbound paths hold URL signatures. The functions log each event by its id."],
  ["APIG6", /^Template\/RestStage$/, "Inbound paths hold URL signatures. The functions log each event by its id."],
  ["APIG2", /^Template\/RestApi$/, "The functions check requests, and need their bytes unchanged."],
  ["APIG3", /^Template\/RestStage$/, "The webAclArn property attaches a WAF."],
  ["APIG4", /^Template\/\w+(Route|Method)$/, "The functions check the URL's signature or a bearer token."],
  ["COG4", /^Template\/\w+Method$/, "The functions check the URL's signature or a bearer token."],
  ["IAM5[Resource::*]", /^Template\/VpcPolicy$/, "Lambda requires it. The policy denies it to the functions' code."],
  ["L1", /^Applier\/Function$/, "The runtime is pinned, so that upgrading the CDK does not change it."],
  ...["log", "routes", "routes/throttle", "config", "checkpoints", "checkpoints/parts"].map(
    (prefix): [string, RegExp, string] => [
      `IAM5[Resource::arn:<AWS::Partition>:s3:::<BucketInUse.Value>/${prefix}/*]`,
      /^Template\/\w+(Role|Policy)$/,
      "It covers the objects under one prefix of Hookweir's own bucket.",
    ],
  ),
];

export function acknowledgeExceptions(hookweir: IConstruct): void {
  for (const part of hookweir.node.findAll()) {
    const path = part.node.path.slice(hookweir.node.path.length + 1);
    for (const [rule, , reason] of EXCEPTIONS.filter(([, paths]) => paths.test(path))) {
      Validations.of(part).acknowledge({ id: `AwsSolutions-${rule}`, reason });
    }
  }
}
