import { readFileSync } from "node:fs";
import { join } from "node:path";

import { CustomResource, Duration, RemovalPolicy, Stack } from "aws-cdk-lib";
import { PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { IKey } from "aws-cdk-lib/aws-kms";
import { Code, Function, type IFunction, Runtime } from "aws-cdk-lib/aws-lambda";
import { LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import type { ISecret } from "aws-cdk-lib/aws-secretsmanager";
import { Construct } from "constructs";

const HANDLER = join(__dirname, "..", "..", "handler", "apply.py");

export interface ApplierProps {
  readonly admin: IFunction;
  readonly adminToken: ISecret;
  readonly key: IKey | undefined;
  /** An address that the admin function admits. */
  readonly address: string;
  /** The body for PUT /api/v1/config. */
  readonly request: unknown;
}

/** Applies a config whenever it changes. It invokes the admin function, so no WAF or missing DNS record is in its way. */
export class Applier extends Construct {
  readonly resource: CustomResource;

  constructor(scope: Construct, id: string, props: ApplierProps) {
    super(scope, id);
    const logGroup = new LogGroup(this, "Logs", {
      retention: RetentionDays.ONE_MONTH,
      encryptionKey: props.key,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    const role = new Role(this, "Role", { assumedBy: new ServicePrincipal("lambda.amazonaws.com") });
    const allow = (resource: string, ...actions: string[]) =>
      role.addToPolicy(new PolicyStatement({ actions, resources: [resource] }));
    allow(logGroup.logGroupArn, "logs:CreateLogStream", "logs:PutLogEvents");
    allow(props.admin.functionArn, "lambda:InvokeFunction");
    allow(props.adminToken.secretArn, "secretsmanager:GetSecretValue");
    if (props.key) allow(props.key.keyArn, "kms:Decrypt");

    const handler = new Function(this, "Function", {
      runtime: Runtime.PYTHON_3_14,
      code: Code.fromInline(readFileSync(HANDLER, "utf8")),
      handler: "index.handle",
      timeout: Duration.minutes(5),
      role,
      logGroup,
    });
    this.resource = new CustomResource(this, "Config", {
      resourceType: "Custom::HookweirConfig",
      serviceToken: handler.functionArn,
      serviceTimeout: Duration.minutes(6),
      properties: {
        AdminFunction: props.admin.functionArn,
        TokenSecret: props.adminToken.secretArn,
        Address: props.address,
        // As text, or CloudFormation would turn its numbers and booleans into strings.
        Request: Stack.of(this).toJsonString(props.request),
      },
    });
  }
}
