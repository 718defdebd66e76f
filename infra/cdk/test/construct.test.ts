import assert from "node:assert/strict";
import { test } from "node:test";

import { type App, CfnResource, Duration, Stack } from "aws-cdk-lib";
import { Match, Template } from "aws-cdk-lib/assertions";
import { Certificate } from "aws-cdk-lib/aws-certificatemanager";
import { SecurityGroup, Vpc } from "aws-cdk-lib/aws-ec2";
import { EventBus } from "aws-cdk-lib/aws-events";
import { Key } from "aws-cdk-lib/aws-kms";
import { Architecture, Function } from "aws-cdk-lib/aws-lambda";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { Secret } from "aws-cdk-lib/aws-secretsmanager";
import { EmailIdentity } from "aws-cdk-lib/aws-ses";
import { Topic } from "aws-cdk-lib/aws-sns";
import { Queue } from "aws-cdk-lib/aws-sqs";
import { AwsSolutionsChecks } from "cdk-nag";
import { type Config, ConfigSecret, Hookweir, type HookweirProps } from "hookweir-cdk";

import { ExampleStack } from "../example/stack";
import { code, newApp, newStack } from "./fixture";

const ACCOUNT = "us-east-1:123456789012";

/** cdk-nag's findings under a path. */
function findings(app: App, path: string): string[] {
  const { violations } = new AwsSolutionsChecks(app).validateScope(app);
  return violations.flatMap(({ ruleName, violatingResources }) =>
    violatingResources.flatMap(({ constructPath }) =>
      constructPath?.startsWith(path) ? `${ruleName} ${constructPath}` : [],
    ),
  );
}

void test("the example passes cdk-nag", () => {
  const app = newApp();
  const stack = new ExampleStack(app, "example", { code });
  assert.deepEqual(findings(app, "example"), []);
  new Bucket(stack, "Careless");
  assert.notDeepEqual(findings(app, "example"), []);
});

void test("Function URLs pass cdk-nag", () => {
  const app = newApp();
  new Hookweir(new Stack(app, "test"), "Hookweir", { code, frontDoor: "FunctionUrl" });
  assert.deepEqual(findings(app, "test"), []);
});

void test("a key, a VPC, a topic and a certificate from the same stack are wired in, and pass cdk-nag", () => {
  const app = newApp();
  const stack = new Stack(app, "test");
  const key = new Key(stack, "Key");
  const vpc = new Vpc(stack, "Vpc");
  const alarmTopic = new Topic(stack, "Alarms");
  const webAclArn = `arn:aws:wafv2:${ACCOUNT}:regional/webacl/hooks/1`;
  new Hookweir(stack, "Hookweir", {
    code,
    architecture: Architecture.ARM_64,
    frontDoor: "RestApi",
    webAclArn,
    domain: { name: "hooks.example.com", certificate: new Certificate(stack, "Cert", { domainName: "example.com" }) },
    encryptionKey: key,
    network: { vpc, securityGroups: [new SecurityGroup(stack, "Egress", { vpc })] },
    alarmTopic,
    dashboard: true,
    config: {},
  });
  assert.deepEqual(findings(app, "test/Hookweir"), []);

  const template = Template.fromStack(stack);
  const keyArn: unknown = stack.resolve(key.keyArn);
  const byDefault = { ServerSideEncryptionByDefault: { SSEAlgorithm: "aws:kms", KMSMasterKeyID: keyArn } };
  template.hasResourceProperties("AWS::S3::Bucket", {
    BucketEncryption: { ServerSideEncryptionConfiguration: [Match.objectLike(byDefault)] },
  });
  template.hasResource("AWS::DynamoDB::Table", {
    DeletionPolicy: "RetainExceptOnCreate",
    Properties: { PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
  });
  template.allResourcesProperties("AWS::Logs::LogGroup", { KmsKeyId: keyArn });
  template.allResourcesProperties("AWS::CloudWatch::Alarm", { AlarmActions: [stack.resolve(alarmTopic.topicArn)] });
  template.hasResourceProperties("AWS::WAFv2::WebACLAssociation", { WebACLArn: webAclArn });
  template.resourcePropertiesCountIs("AWS::Lambda::Function", { Architectures: ["arm64"] }, 8);
  const inVpc = template.findResources("AWS::Lambda::Function", { Properties: { VpcConfig: Match.anyValue() } });
  assert.deepEqual(Object.keys(inVpc).sort(), ["AdminFunction", "ConsumerFunction", "SchedulerFunction"]);
});

void test("each grant gives one action on one resource, and tells admin of it", () => {
  const stack = newStack();
  const hookweir = new Hookweir(stack, "Hookweir", { code });
  const [queue, topic] = [`arn:aws:sqs:${ACCOUNT}:jobs`, `arn:aws:sns:${ACCOUNT}:news`];
  const [bus, target] = [`arn:aws:events:${ACCOUNT}:event-bus/shop`, `arn:aws:lambda:${ACCOUNT}:function:work`];
  const [identity, keyArn] = [`arn:aws:ses:${ACCOUNT}:identity/example.com`, `arn:aws:kms:${ACCOUNT}:key/1`];
  hookweir.grantQueue(Queue.fromQueueAttributes(stack, "Jobs", { queueArn: queue, keyArn }));
  hookweir.grantTopic(Topic.fromTopicArn(stack, "News", topic));
  hookweir.grantEventBus(EventBus.fromEventBusArn(stack, "Shop", bus));
  hookweir.grantFunction(Function.fromFunctionArn(stack, "Work", target));
  hookweir.grantEmailIdentity(EmailIdentity.fromEmailIdentityArn(stack, "Mail", identity));

  const template = Template.fromStack(stack);
  const granted = [
    ["sqs:SendMessage", queue],
    [["kms:Decrypt", "kms:GenerateDataKey"], keyArn],
    ["sns:Publish", topic],
    ["events:PutEvents", bus],
    ["lambda:InvokeFunction", target],
    ["ses:SendEmail", identity],
  ];
  template.hasResourceProperties("AWS::IAM::Policy", {
    Roles: [{ Ref: "ConsumerRole" }, { Ref: "AdminRole" }],
    PolicyDocument: { Statement: granted.map(([Action, Resource]) => ({ Effect: "Allow", Action, Resource })) },
  });
  template.hasResourceProperties("AWS::Lambda::Function", {
    Environment: { Variables: { HOOKWEIR_DESTINATION_ARNS: [queue, topic, bus, target, identity].join(",") } },
  });
});

void test("an adopted bucket and key are not made again", () => {
  const stack = newStack();
  const keySecret = Secret.fromSecretCompleteArn(stack, "Old", `arn:aws:secretsmanager:${ACCOUNT}:secret:key-AbCdEf`);
  const adopt = { bucket: Bucket.fromBucketName(stack, "Kept", "kept"), keySecret };
  const { template } = new Hookweir(stack, "Hookweir", { code, adopt });
  const made = template.node.children.filter((child) => child instanceof CfnResource).map((child) => child.node.id);
  assert.deepEqual(
    ["Bucket", "EncryptionKey", "Table", "AdminToken"].filter((id) => made.includes(id)),
    ["Table", "AdminToken"],
  );
});

const url = ConfigSecret.notSecret("https://example.com");
const BAD_CONFIGS: [unknown, RegExp][] = [
  [{ routes: { a: { source: { secrets: "hunter2" } } } }, /routes\.a\.source\.secrets: use ConfigSecret/],
  [{ routes: { a: { source: { secrets: ["hunter2"] } } } }, /secrets\[0\]: use ConfigSecret/],
  [{ routes: { a: { source: { secrts: ["hunter2"] } } } }, /`secrts` is not a key/],
  [{ routes: { a: { source: { telegram: { token: "hunter2" } } } } }, /token: use ConfigSecret/],
  [{ routes: { a: { branches: [{ to: ["https://example.com/hunter2"] }] } } }, /to\[0\]: a URL may be a secret/],
  [{ connections: { a: { url: "https://example.com/hunter2" } } }, /a\.url: use ConfigSecret/],
  [{ connections: { a: { url, auth: { bearer: { env: "hunter2" } } } } }, /bearer: use ConfigSecret/],
  [{ connections: { a: { url, headers: { "X-Key": "hunter2" } } } }, /X-Key: use ConfigSecret/],
  [{ connections: { a: { arn: url } } }, /arn: no secret can stand here/],
];

void test("a config with a secret written in it is refused, by place and without the secret", () => {
  for (const [config, reason] of BAD_CONFIGS) {
    assert.throws(
      () => new Hookweir(newStack(), "Hookweir", { code, config: config as Config }),
      (error: Error) => reason.test(error.message) && !error.message.includes("hunter2"),
      String(reason),
    );
  }
});

const BAD_PROPS: [HookweirProps, RegExp][] = [
  [{ webAclArn: "arn:aws:wafv2:any" }, /needs FrontDoor=RestApi/],
  [{ adminAllow: [] }, /adminAllow is empty/],
  [{ rowRetention: Duration.days(0) }, /RowDays must be from 1/],
  [{ parameters: { ConsumerConcurrency: 7 } }, /must be one of 2, 3/],
  [{ code: "/nowhere" }, /has no ingest\.zip/],
];

void test("props that cannot work are refused at synthesis", () => {
  for (const [props, reason] of BAD_PROPS) {
    assert.throws(() => new Hookweir(newStack(), "Hookweir", { code, ...props }), reason);
  }
  const stack = newStack();
  new Hookweir(stack, "First", { code });
  assert.throws(() => new Hookweir(stack, "Second", { code }), /a stack holds one/);
});
