import { Stack } from "aws-cdk-lib";
import { AttributeType, BillingMode, StreamViewType, Table } from "aws-cdk-lib/aws-dynamodb";
import { Secret } from "aws-cdk-lib/aws-secretsmanager";
import { Queue } from "aws-cdk-lib/aws-sqs";
import { StringParameter } from "aws-cdk-lib/aws-ssm";
import type { Construct } from "constructs";
import { ConfigSecret, Hookweir, type HookweirProps } from "hookweir-cdk";

/**
 * GitHub's webhooks go to a CRM and to a queue. The CRM also hears of the shop's events, jobs and orders.
 * First create the secret `example/github`, with a field `secret`, and the parameter `/example/crm-url`.
 */
export class ExampleStack extends Stack {
  constructor(scope: Construct, id: string, options: HookweirProps = {}) {
    super(scope, id);
    const github = Secret.fromSecretNameV2(this, "GitHubSecret", "example/github");
    const crmUrl = StringParameter.fromSecureStringParameterAttributes(this, "CrmUrl", {
      parameterName: "/example/crm-url",
    });

    const failed = new Queue(this, "Failed", { enforceSSL: true });
    const queueProps = { enforceSSL: true, deadLetterQueue: { queue: failed, maxReceiveCount: 5 } };
    const builds = new Queue(this, "Builds", queueProps);
    const jobs = new Queue(this, "Jobs", queueProps);
    const orders = new Table(this, "Orders", {
      partitionKey: { name: "id", type: AttributeType.STRING },
      billingMode: BillingMode.PAY_PER_REQUEST,
      stream: StreamViewType.NEW_AND_OLD_IMAGES,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    });

    const hookweir = new Hookweir(this, "Hookweir", {
      config: {
        connections: {
          crm: { url: ConfigSecret.fromParameter(crmUrl), retry: { attempts: 8 } },
          builds: { kind: "sqs", arn: builds.queueArn },
        },
        routes: {
          github: {
            source: { provider: "github", secrets: [ConfigSecret.fromSecret(github, "secret")] },
            branches: [{ to: ["crm", "builds"] }],
          },
          shop: { source: { eventbridge: ["example.shop"] }, branches: [{ to: "crm" }] },
          jobs: { source: { sqs: jobs.queueArn }, branches: [{ to: "crm" }] },
          orders: { source: { dynamodb: orders.tableArn }, branches: [{ to: "crm" }] },
        },
      },
      ...options,
    });
    hookweir.grantQueue(builds);
    hookweir.addEventSource("Shop", { source: ["example.shop"] });
    hookweir.addQueueSource("Jobs", jobs);
    hookweir.addStreamSource("Orders", orders);
  }
}
