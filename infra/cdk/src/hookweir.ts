import { join } from "node:path";

import { ArnFormat, Duration, Lazy, Stack, Token } from "aws-cdk-lib";
import { ComparisonOperator, TreatMissingData } from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import { type EventPattern, type IEventBus, Rule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import { type IRole, Policy, PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { IKey } from "aws-cdk-lib/aws-kms";
import {
  CfnEventSourceMapping,
  type CfnEventSourceMappingProps,
  Function,
  type IFunction,
} from "aws-cdk-lib/aws-lambda";
import { type ISecret, Secret } from "aws-cdk-lib/aws-secretsmanager";
import type { IEmailIdentity } from "aws-cdk-lib/aws-ses";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import type { IParameter } from "aws-cdk-lib/aws-ssm";
import type { CfnInclude } from "aws-cdk-lib/cloudformation-include";
import { Construct } from "constructs";

import { Applier } from "./applier";
import { writeConfig } from "./config";
import { acknowledgeExceptions } from "./exceptions";
import { include } from "./include";
import { type HookweirProps, toParameters } from "./props";
import type { Parameters } from "./render";

type Part = "Ingest" | "Consumer" | "Admin" | "Scheduler" | "Source";

/** Which functions act on each kind of grant. */
const HOLDERS = {
  Destinations: ["Consumer", "Admin"],
  Secrets: ["Ingest", "Consumer", "Admin", "Scheduler"],
  Sources: ["Source"],
} satisfies Record<string, Part[]>;

/** The SAM template's resources and outputs. They keep its logical ids, so a stack holds one Hookweir. */
export class Hookweir extends Construct {
  /** The value for HOOKWEIR_URL. */
  readonly url: string;
  /** Holds the value for HOOKWEIR_TOKEN. */
  readonly adminToken: ISecret;
  /** Every resource, by its logical id in the SAM template. */
  readonly template: CfnInclude;

  private readonly source: IFunction;
  private readonly alarmTopic: ITopic | undefined;
  private readonly applier: Applier | undefined;
  private readonly destinations: string[] = [];

  constructor(scope: Construct, id: string, props: HookweirProps = {}) {
    super(scope, id);
    const stack = Stack.of(this);
    const isAnother = (each: Construct) => each instanceof Hookweir && each !== this && Stack.of(each) === stack;
    if (stack.node.findAll().some(isAnother)) throw new Error("a stack holds one Hookweir");

    const parameters = toParameters(props);
    const packaged = join(__dirname, "..", "..", "lambda", String(parameters.Architecture ?? "x86_64"));
    this.template = include(this, parameters, props.code ?? packaged);
    this.url = this.output("ApiUrl");
    this.adminToken = Secret.fromSecretCompleteArn(this, "AdminToken", this.output("AdminTokenSecretArn"));
    this.source = this.function("Source");
    this.alarmTopic = props.alarmTopic;

    if (parameters.DestinationArns) this.destinations.push(String(parameters.DestinationArns));
    this.template
      .getResource("AdminFunction")
      .addPropertyOverride(
        "Environment.Variables.HOOKWEIR_DESTINATION_ARNS",
        Lazy.string({ produce: () => this.destinations.join(",") }),
      );
    if (props.encryptionKey) this.admitLogs(props.encryptionKey);
    if (props.config) {
      const { written, secrets } = writeConfig(props.config);
      this.applier = this.apply({ config: written, options: props.configOptions ?? {} }, props, parameters);
      for (const { keptIn } of secrets) {
        if (keptIn.secret) this.grantSecret(keptIn.secret);
        if (keptIn.parameter) this.grantParameter(keptIn.parameter);
      }
    }
    acknowledgeExceptions(this);
  }

  /** Lets a connection of kind `sqs` deliver to the queue. */
  grantQueue(queue: IQueue): void {
    this.grantDestination(queue.queueArn, "sqs:SendMessage", queue.encryptionMasterKey);
  }

  /** Lets a connection of kind `sns` deliver to the topic. */
  grantTopic(topic: ITopic): void {
    this.grantDestination(topic.topicArn, "sns:Publish", topic.masterKey);
  }

  /** Lets a connection of kind `eventbridge` deliver to the bus. */
  grantEventBus(bus: IEventBus): void {
    this.grantDestination(bus.eventBusArn, "events:PutEvents");
  }

  /** Lets a connection of kind `lambda` invoke the function. */
  grantFunction(target: IFunction): void {
    this.grantDestination(target.functionArn, "lambda:InvokeFunction");
  }

  /** Lets a connection of kind `ses` send as the identity. */
  grantEmailIdentity(identity: IEmailIdentity): void {
    this.grantDestination(identity.emailIdentityArn, "ses:SendEmail");
  }

  /** Lets a config refer to the secret. Those in `config` are granted already. */
  grantSecret(secret: ISecret): void {
    this.allow("Secrets", secret.secretFullArn ?? `${secret.secretArn}-??????`, "secretsmanager:GetSecretValue");
    if (secret.encryptionKey) this.allow("Secrets", secret.encryptionKey.keyArn, "kms:Decrypt");
  }

  /** Lets a config refer to the parameter, which `key` encrypts if given. Those in `config` are granted already. */
  grantParameter(parameter: IParameter, key?: IKey): void {
    this.allow("Secrets", parameter.parameterArn, "ssm:GetParameter");
    if (key) this.allow("Secrets", key.keyArn, "kms:Decrypt");
  }

  /** Feeds matching events to the routes with `source: { eventbridge }`. */
  addEventSource(id: string, eventPattern: EventPattern, eventBus?: IEventBus): Rule {
    const rule = new Rule(this, id, { eventBus, eventPattern, targets: [new LambdaFunction(this.source)] });
    if (this.applier) rule.node.addDependency(this.applier.resource);
    return rule;
  }

  /** Feeds the queue to the route with `source: { sqs }`. Its visibility timeout must be 30 seconds or more. */
  addQueueSource(id: string, queue: IQueue): CfnEventSourceMapping {
    this.allow("Sources", queue.queueArn, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes");
    if (queue.encryptionMasterKey) this.allow("Sources", queue.encryptionMasterKey.keyArn, "kms:Decrypt");
    return this.map(id, { eventSourceArn: queue.queueArn, batchSize: 10, scalingConfig: { maximumConcurrency: 2 } });
  }

  /** Feeds the table's changes to the route with `source: { dynamodb }`. */
  addStreamSource(id: string, table: ITable): CfnEventSourceMapping {
    if (!table.tableStreamArn) throw new Error(`${table.node.path} has no stream`);
    const actions = ["DescribeStream", "GetRecords", "GetShardIterator", "ListStreams"];
    this.allow("Sources", table.tableStreamArn, ...actions.map((action) => `dynamodb:${action}`));
    if (table.encryptionKey) this.allow("Sources", table.encryptionKey.keyArn, "kms:Decrypt");
    this.watchStreams();
    return this.map(id, {
      eventSourceArn: table.tableStreamArn,
      batchSize: 100,
      startingPosition: "TRIM_HORIZON",
      destinationConfig: { onFailure: { destination: this.arn("SourceFailureQueue") } },
    });
  }

  private output(name: string): string {
    return Token.asString(this.template.getOutput(name).value);
  }

  private arn(logicalId: string): string {
    return this.template.getResource(logicalId).getAtt("Arn").toString();
  }

  private function(part: Part): IFunction {
    return Function.fromFunctionAttributes(this, part, {
      functionArn: this.arn(`${part}Function`),
      sameEnvironment: true,
    });
  }

  private role(part: Part): IRole {
    const id = `${part}Role`;
    const known = this.node.tryFindChild(id) as IRole | undefined;
    return known ?? Role.fromRoleName(this, id, this.template.getResource(id).ref);
  }

  private policy(kind: keyof typeof HOLDERS): Policy {
    const id = `${kind}Grants`;
    const known = this.node.tryFindChild(id) as Policy | undefined;
    if (known) return known;
    const policy = new Policy(this, id, { roles: HOLDERS[kind].map((part) => this.role(part)) });
    this.applier?.resource.node.addDependency(policy);
    return policy;
  }

  private allow(kind: keyof typeof HOLDERS, resource: string, ...actions: string[]): void {
    this.policy(kind).addStatements(new PolicyStatement({ actions, resources: [resource] }));
  }

  private grantDestination(arn: string, action: string, key?: IKey): void {
    this.destinations.push(arn);
    this.allow("Destinations", arn, action);
    if (key) this.allow("Destinations", key.keyArn, "kms:Decrypt", "kms:GenerateDataKey");
  }

  private map(id: string, props: Omit<CfnEventSourceMappingProps, "functionName">): CfnEventSourceMapping {
    const mapping = new CfnEventSourceMapping(this, id, {
      ...props,
      functionName: this.template.getResource("SourceFunction").ref,
      functionResponseTypes: ["ReportBatchItemFailures"],
    });
    // Lambda checks the rights as it makes the mapping, and nothing should arrive before its route.
    mapping.node.addDependency(this.applier?.resource ?? this.policy("Sources"));
    return mapping;
  }

  /** The template has this alarm only for a stream that is one of its parameters. */
  private watchStreams(): void {
    if (this.node.tryFindChild("StreamAlarm")) return;
    const alarm = this.source.metric("IteratorAge", { statistic: "Maximum" }).createAlarm(this, "StreamAlarm", {
      alarmDescription: "A DynamoDB stream is 15 minutes behind, and keeps changes for only a day.",
      comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
      threshold: Duration.minutes(15).toMilliseconds(),
      evaluationPeriods: 1,
      treatMissingData: TreatMissingData.NOT_BREACHING,
    });
    if (!this.alarmTopic) return;
    alarm.addAlarmAction(new SnsAction(this.alarmTopic));
    alarm.addOkAction(new SnsAction(this.alarmTopic));
  }

  private admitLogs(key: IKey): void {
    const stack = Stack.of(this);
    const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
    const groups = stack.formatArn({ service: "logs", resource: "log-group", resourceName: "*", arnFormat });
    key.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal(`logs.${stack.region}.amazonaws.com`)],
        actions: ["kms:Encrypt", "kms:Decrypt", "kms:ReEncrypt*", "kms:GenerateDataKey*", "kms:DescribeKey"],
        resources: ["*"],
        conditions: { ArnLike: { "kms:EncryptionContext:aws:logs:arn": groups } },
      }),
    );
  }

  private apply(request: unknown, props: HookweirProps, parameters: Parameters): Applier {
    // The right to invoke the function is what admits this request. Its address only has to be on the list.
    const [address = ""] = String(parameters.AdminAllow || "127.0.0.1").split(/[/,]/);
    const applier = new Applier(this, "Applier", {
      admin: this.function("Admin"),
      adminToken: this.adminToken,
      key: props.encryptionKey,
      address,
      request,
    });
    applier.resource.node.addDependency(this.template);
    return applier;
  }
}
