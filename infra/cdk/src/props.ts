import { type Duration, Token } from "aws-cdk-lib";
import type { ICertificate } from "aws-cdk-lib/aws-certificatemanager";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import type { ISecurityGroup, IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import type { IKey } from "aws-cdk-lib/aws-kms";
import type { Architecture } from "aws-cdk-lib/aws-lambda";
import type { RetentionDays } from "aws-cdk-lib/aws-logs";
import type { IHostedZone } from "aws-cdk-lib/aws-route53";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import type { ISecret } from "aws-cdk-lib/aws-secretsmanager";
import type { ITopic } from "aws-cdk-lib/aws-sns";

import type { Config } from "./generated/config";
import type { Parameters } from "./render";

/** Each default is the SAM template's. */
export interface HookweirProps {
  /** Routes and connections, applied whenever they change. */
  readonly config?: Config;
  /** `prune` deletes what `config` leaves out. `force` overwrites edits made in the console. */
  readonly configOptions?: { readonly prune?: boolean; readonly force?: boolean };

  readonly architecture?: Architecture;
  /** A folder with NAME.zip or NAME/bootstrap for each function, instead of the zips in this package. */
  readonly code?: string;

  readonly frontDoor?: "HttpApi" | "RestApi" | "FunctionUrl";
  /** A regional WAF web ACL. It needs the REST API. */
  readonly webAclArn?: string;
  /** With a zone, the DNS record is made too. */
  readonly domain?: { readonly name: string; readonly certificate: ICertificate; readonly zone?: IHostedZone };
  /** The address that senders use, if a proxy or a CDN stands in front. */
  readonly publicUrl?: string;
  /** CIDR ranges whose X-Forwarded-For is believed. */
  readonly trustedProxies?: readonly string[];
  /** CIDR ranges that may reach the admin API and the console. */
  readonly adminAllow?: readonly string[];

  /** For the bucket, table, queues, secrets and logs. An imported key's policy must admit CloudWatch Logs. */
  readonly encryptionKey?: IKey;
  /** Where deliveries are sent from. The subnets need a NAT gateway. */
  readonly network?: {
    readonly vpc: IVpc;
    readonly subnets?: SubnetSelection;
    readonly securityGroups: readonly ISecurityGroup[];
  };
  /** CIDR ranges that deliveries may reach besides public addresses. */
  readonly allowPrivate?: readonly string[];

  readonly alarmTopic?: ITopic;
  readonly dashboard?: boolean;

  /** What a deleted stack left. Import the secrets by their complete ARNs. */
  readonly adopt?: {
    readonly bucket: IBucket;
    readonly keySecret: ISecret;
    readonly table?: ITable;
    readonly tokenSecret?: ISecret;
  };

  /** The most consumers at once for each of the two queues. */
  readonly consumerConcurrency?: 2 | 3 | 5 | 10 | 25 | 50 | 100 | 250 | 500 | 1000;
  /** How many callers may wait for a reply at once. */
  readonly waitingCallers?: number;
  /** How long the status and attempts of a finished event are kept. */
  readonly rowRetention?: Duration;
  /** How long its raw request is kept. */
  readonly logRetention?: Duration;
  readonly functionLogRetention?: RetentionDays;

  /** Any of the template's other parameters, by name. */
  readonly parameters?: Parameters;
}

function completeArn(secret: ISecret | undefined): string | undefined {
  if (secret && !secret.secretFullArn) throw new Error("import an adopted secret with Secret.fromSecretCompleteArn");
  return secret?.secretFullArn;
}

function joined(list: readonly string[] | undefined): string | undefined {
  if (Token.isUnresolved(list)) throw new Error("the length of each list must be known at synthesis");
  return list?.join(",");
}

export function toParameters(props: HookweirProps): Parameters {
  const { adopt, domain, network } = props;
  // The template reads an empty list as "any address", which is the opposite of what it says.
  if (props.adminAllow?.length === 0) throw new Error("adminAllow is empty: leave it out to allow any address");
  const typed: Parameters = {
    Architecture: props.architecture?.name,
    FrontDoor: props.frontDoor,
    WebAclArn: props.webAclArn,
    DomainName: domain?.name,
    CertificateArn: domain?.certificate.certificateArn,
    HostedZoneId: domain?.zone?.hostedZoneId,
    PublicUrl: props.publicUrl,
    TrustedProxies: joined(props.trustedProxies),
    AdminAllow: joined(props.adminAllow),
    KmsKeyArn: props.encryptionKey?.keyArn,
    SubnetIds: joined(network?.vpc.selectSubnets(network.subnets).subnetIds),
    SecurityGroupIds: joined(network?.securityGroups.map((group) => group.securityGroupId)),
    AllowPrivate: joined(props.allowPrivate),
    AlarmTopicArn: props.alarmTopic?.topicArn,
    CreateDashboard: props.dashboard?.toString(),
    AdoptBucketName: adopt?.bucket.bucketName,
    AdoptTableName: adopt?.table?.tableName,
    AdoptKeySecretArn: completeArn(adopt?.keySecret),
    AdoptTokenSecretArn: completeArn(adopt?.tokenSecret),
    ConsumerConcurrency: props.consumerConcurrency,
    WaitingCallers: props.waitingCallers,
    RowDays: props.rowRetention?.toDays(),
    LogDays: props.logRetention?.toDays(),
    FunctionLogDays: props.functionLogRetention,
  };
  const given = Object.entries(typed).filter(([, value]) => value !== undefined);
  return { ...props.parameters, ...Object.fromEntries(given) };
}
