AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Hookweir, a webhook router

Parameters:
  Architecture:
    Description: The processor that the binaries in target/lambda were built for.
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
  FrontDoor:
    Description: What takes requests. Only RestApi can have a WAF, and FunctionUrl has no custom domain.
    Type: String
    Default: HttpApi
    AllowedValues: [HttpApi, RestApi, FunctionUrl]
  WebAclArn:
    Description: A regional WAF web ACL to put in front of the REST API.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:.+:wafv2:.+)?$"
  DomainName:
    Description: A custom domain for the API, such as hooks.example.com.
    Type: String
    Default: ""
    AllowedPattern: "^([a-z0-9.-]+)?$"
  CertificateArn:
    Description: An ACM certificate for DomainName, in this region.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:.+:acm:.+)?$"
  HostedZoneId:
    Description: The Route 53 zone in which to add DomainName. Without it, point a CNAME at the DomainTarget output.
    Type: String
    Default: ""
  KmsKeyArn:
    Description: A customer key for the bucket, table, queues, secrets and logs. Its policy must admit CloudWatch Logs.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:.+:kms:.+:key/.+)?$"
  SubnetIds:
    Description: Comma-separated private subnets, with a NAT gateway, from which deliveries are sent.
    Type: String
    Default: ""
  SecurityGroupIds:
    Description: Comma-separated security groups for the functions in those subnets.
    Type: String
    Default: ""
  AlarmTopicArn:
    Description: The SNS topic that hears when an alarm starts and ends.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:.+:sns:.+)?$"
  CreateDashboard:
    Description: Whether to make a CloudWatch dashboard, which lists at $3 a month.
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  AdoptBucketName:
    Description: The BucketName output of a deleted stack, to carry on with its config and events.
    Type: String
    Default: ""
  AdoptTableName:
    Description: That stack's TableName. Without it, a new table is restored from the bucket.
    Type: String
    Default: ""
  AdoptKeySecretArn:
    Description: That stack's EncryptionKeySecretArn.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:.+:secretsmanager:.+)?$"
  AdoptTokenSecretArn:
    Description: That stack's AdminTokenSecretArn. Without it, there is a new admin token.
    Type: String
    Default: ""
    AllowedPattern: "^(arn:.+:secretsmanager:.+)?$"
  AllowPrivate:
    Description: Comma-separated CIDR ranges that deliveries may reach besides public addresses.
    Type: String
    Default: ""
  DestinationArns:
    Description: Comma-separated ARNs of the queues, topics, event buses, functions and SES identities that routes may use.
    Type: String
    Default: ""
  SecretArns:
    Description: Comma-separated ARNs of the Secrets Manager secrets and SSM parameters that the config may refer to.
    Type: String
    Default: ""
  PublicUrl:
    Description: The address by which senders reach the stack, if a proxy or a CDN stands in front of it.
    Type: String
    Default: ""
  TrustedProxies:
    Description: Comma-separated CIDR ranges of proxies in front of the gateway, whose X-Forwarded-For is believed.
    Type: String
    Default: ""
  AdminAllow:
    Description: Comma-separated CIDR ranges that may reach the admin API and the console. Empty allows any address.
    Type: String
    Default: ""
  EventSources:
    Description: Comma-separated EventBridge `source` names whose events routes may take.
    Type: String
    Default: ""
  EventBusName:
    Description: The bus on which those events arrive.
    Type: String
    Default: default
  SourceQueueArn:
    Description: An SQS queue whose messages a route takes. Its visibility timeout must be 30 seconds or more.
    Type: String
    Default: ""
  SourceStreamArn:
    Description: A DynamoDB stream whose changes a route takes.
    Type: String
    Default: ""
  WaitingCallers:
    Description: How many callers may wait for a reply at once. Each holds one of the account's concurrent executions.
    Type: Number
    Default: 2
    MinValue: 0
  ConsumerConcurrency:
    Description: >-
      The most consumers that run at once for each of the two queues. With the default, consumers and
      waiting callers hold at most 6 of a new account's 10 concurrent executions, so a backlog cannot starve ingest.
    Type: Number
    Default: 2
    AllowedValues: [2, 3, 5, 10, 25, 50, 100, 250, 500, 1000]
  ConsumerTimeoutSeconds:
    Description: How long a consumer may work on one batch.
    Type: Number
    Default: 120
    MinValue: 15
    MaxValue: 900
  VisibilitySeconds:
    Description: How long the messages of a failed batch wait to be received again. Must exceed ConsumerTimeoutSeconds.
    Type: Number
    Default: 180
    MinValue: 16
    MaxValue: 43200
  ConfigCacheMilliseconds:
    Description: How long a function may use config before reading it again.
    Type: Number
    Default: 5000
    MinValue: 0
  SettleMilliseconds:
    Description: How old a logged event must be before resurrect looks at it.
    Type: Number
    Default: 60000
    MinValue: 0
  OrderDelayMilliseconds:
    Description: How long an ordered event waits for earlier ones, since SQS reorders messages.
    Type: Number
    Default: 5000
    MinValue: 0
  RowDays:
    Description: How long the status and attempts of a finished event are kept.
    Type: Number
    Default: 14
    MinValue: 1
  LogDays:
    Description: How long the raw request of a finished event is kept.
    Type: Number
    Default: 30
    MinValue: 1
  FunctionLogDays:
    Description: How long CloudWatch keeps the functions' own logs.
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]
  RequireTls:
    Description: Whether the bucket and the queues refuse plain HTTP. Set it to false only on an emulator, which has no TLS.
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]

Rules:
  WafNeedsRestApi:
    RuleCondition: !Not [!Equals [!Ref WebAclArn, ""]]
    Assertions:
      - Assert: !Equals [!Ref FrontDoor, RestApi]
        AssertDescription: WebAclArn needs FrontDoor=RestApi.
  DomainNeedsGateway:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref FrontDoor, FunctionUrl]]
        AssertDescription: A Function URL has no custom domain. Put a CDN in front of it and set PublicUrl.
      - Assert: !Not [!Equals [!Ref CertificateArn, ""]]
        AssertDescription: DomainName needs CertificateArn.
  SubnetsNeedGroups:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds.
  BucketNeedsKey:
    RuleCondition: !Not [!Equals [!Ref AdoptBucketName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref AdoptKeySecretArn, ""]]
        AssertDescription: AdoptBucketName needs AdoptKeySecretArn, without which its config cannot be read.
  TableNeedsBucket:
    RuleCondition: !Not [!Equals [!Ref AdoptTableName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref AdoptBucketName, ""]]
        AssertDescription: AdoptTableName needs AdoptBucketName, which holds the config and the events.

Mappings:
  # ministack passes a Number parameter on as text, which stops its queue poller.
  Concurrency:
    "2": { Number: 2 }
    "3": { Number: 3 }
    "5": { Number: 5 }
    "10": { Number: 10 }
    "25": { Number: 25 }
    "50": { Number: 50 }
    "100": { Number: 100 }
    "250": { Number: 250 }
    "500": { Number: 500 }
    "1000": { Number: 1000 }

Conditions:
  TlsRequired: !Equals [!Ref RequireTls, "true"]
  NewBucket: !Equals [!Ref AdoptBucketName, ""]
  NewTable: !Equals [!Ref AdoptTableName, ""]
  NewKey: !Equals [!Ref AdoptKeySecretArn, ""]
  NewToken: !Equals [!Ref AdoptTokenSecretArn, ""]
  NewBucketNeedsTls: !And [!Condition NewBucket, !Condition TlsRequired]
  UsesHttpApi: !Equals [!Ref FrontDoor, HttpApi]
  UsesRestApi: !Equals [!Ref FrontDoor, RestApi]
  UsesFunctionUrl: !Equals [!Ref FrontDoor, FunctionUrl]
  UsesGateway: !Not [!Condition UsesFunctionUrl]
  HasWebAcl: !And [!Condition UsesRestApi, !Not [!Equals [!Ref WebAclArn, ""]]]
  HasDomain: !And [!Condition UsesGateway, !Not [!Equals [!Ref DomainName, ""]], !Not [!Equals [!Ref CertificateArn, ""]]]
  HasHostedZone: !And [!Condition HasDomain, !Not [!Equals [!Ref HostedZoneId, ""]]]
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
  HasKmsKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  InVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasDashboard: !Equals [!Ref CreateDashboard, "true"]
  HasDestinationArns: !Not [!Equals [!Ref DestinationArns, ""]]
  HasSecretArns: !Not [!Equals [!Ref SecretArns, ""]]
  HasEventSources: !Not [!Equals [!Ref EventSources, ""]]
  HasSourceQueue: !Not [!Equals [!Ref SourceQueueArn, ""]]
  HasSourceStream: !Not [!Equals [!Ref SourceStreamArn, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Environment:
      Variables:
        HOOKWEIR_STACK: !Ref AWS::StackName
        HOOKWEIR_BUCKET: !GetAtt BucketInUse.Value
        HOOKWEIR_TABLE: !GetAtt TableInUse.Value
        HOOKWEIR_INTAKE_QUEUE_URL: !Ref IntakeQueue
        HOOKWEIR_RETRY_QUEUE_URL: !Ref RetryQueue
        HOOKWEIR_DEAD_LETTER_QUEUE_URL: !Ref DeadLetterQueue
        HOOKWEIR_KEY_SECRET_ARN: !If [NewKey, !GetAtt EncryptionKey.Id, !Ref AdoptKeySecretArn]
        HOOKWEIR_CACHE_MS: !Ref ConfigCacheMilliseconds
        HOOKWEIR_ALLOW_PRIVATE: !Ref AllowPrivate
        HOOKWEIR_TRUSTED_PROXIES: !Ref TrustedProxies
        HOOKWEIR_ROW_DAYS: !Ref RowDays
        HOOKWEIR_LOG_DAYS: !Ref LogDays
        HOOKWEIR_SETTLE_MS: !Ref SettleMilliseconds
        HOOKWEIR_ORDER_DELAY_MS: !Ref OrderDelayMilliseconds

Resources:
  # Storage

  # No expiry rule: only the retention function knows which old events are still open.
  Bucket:
    # checkov:skip=CKV_AWS_18:Only the functions' roles reach it. CloudTrail data events give an audit where one is needed.
    # checkov:skip=CKV_AWS_19:It is always encrypted. checkov cannot follow the choice of key.
    # checkov:skip=CKV_AWS_21:Old versions would outlive an erase. The log and config versions are written once.
    Type: AWS::S3::Bucket
    Condition: NewBucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - BucketKeyEnabled: true
            ServerSideEncryptionByDefault:
              SSEAlgorithm: !If [HasKmsKey, "aws:kms", AES256]
              KMSMasterKeyID: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: NewBucketNeedsTls
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: { "aws:SecureTransport": "false" }

  Table:
    # checkov:skip=CKV_AWS_119:KmsKeyArn gives it a customer key. Otherwise it has AWS's own.
    Type: AWS::DynamoDB::Table
    Condition: NewTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      TimeToLiveSpecification: { AttributeName: expires, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      SSESpecification: !If [HasKmsKey, { SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn }, !Ref AWS::NoValue]

  # CloudFormation has no variables. These two name the store, new or adopted, for every policy below.
  BucketInUse:
    Type: AWS::SSM::Parameter
    Properties:
      Description: The bucket that Hookweir uses.
      Type: String
      Value: !If [NewBucket, !Ref Bucket, !Ref AdoptBucketName]

  TableInUse:
    Type: AWS::SSM::Parameter
    Properties:
      Description: The table that Hookweir uses.
      Type: String
      Value: !If [NewTable, !Ref Table, !Ref AdoptTableName]

  # A destination's failure uses no receive; only our own does. Ten ride out half an hour's
  # outage, and resurrect redrives whatever a longer one pushes into the dead-letter queue.
  IntakeQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: !If [HasKmsKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      VisibilityTimeout: !Ref VisibilitySeconds
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 10

  RetryQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: !If [HasKmsKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      VisibilityTimeout: !Ref VisibilitySeconds
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 10

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: !If [HasKmsKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  # Not the dead-letter queue: resurrect would redrive these as if they were its own messages.
  SourceFailureQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: !If [HasKmsKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: TlsRequired
    Properties:
      Queues: [!Ref IntakeQueue, !Ref RetryQueue, !Ref DeadLetterQueue, !Ref SourceFailureQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: "*"
            Condition:
              Bool: { "aws:SecureTransport": "false" }

  # Letters and digits only. The list stands for ExcludePunctuation, which ministack ignores.
  EncryptionKey:
    Type: AWS::SecretsManager::Secret
    Condition: NewKey
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Encrypts Hookweir's stored secrets. They cannot be read if it is changed or lost.
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      GenerateSecretString:
        PasswordLength: 64
        ExcludeCharacters: '!"#$%&''()*+,-./:;<=>?@[\]^_`{|}~'

  AdminToken:
    Type: AWS::SecretsManager::Secret
    Condition: NewToken
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Hookweir's root admin token.
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      GenerateSecretString:
        PasswordLength: 64
        ExcludeCharacters: '!"#$%&''()*+,-./:;<=>?@[\]^_`{|}~'

  # HTTP API

  Api:
    Type: AWS::ApiGatewayV2::Api
    Condition: UsesHttpApi
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  Stage:
    # checkov:skip=CKV_AWS_95:Inbound paths hold URL signatures. The functions log each event by its id.
    Type: AWS::ApiGatewayV2::Stage
    Condition: UsesHttpApi
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true

  IngestIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: UsesHttpApi
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt IngestFunction.Arn
      PayloadFormatVersion: "2.0"

  InboundRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: UsesHttpApi
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /in/{proxy+}
      Target: !Sub integrations/${IngestIntegration}

  StatusRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: UsesHttpApi
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /status/{proxy+}
      Target: !Sub integrations/${IngestIntegration}

  AdminIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: UsesHttpApi
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt AdminFunction.Arn
      PayloadFormatVersion: "2.0"

  AdminRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: UsesHttpApi
    Properties:
      ApiId: !Ref Api
      RouteKey: $default
      Target: !Sub integrations/${AdminIntegration}

  # REST API

  RestApi:
    Type: AWS::ApiGateway::RestApi
    Condition: UsesRestApi
    Properties:
      Name: !Ref AWS::StackName
      EndpointConfiguration: { Types: [REGIONAL] }
      # Otherwise it reads every body as UTF-8, and a signature over other bytes fails.
      BinaryMediaTypes: ["*/*"]

  RestIn:
    Type: AWS::ApiGateway::Resource
    Condition: UsesRestApi
    Properties: { RestApiId: !Ref RestApi, ParentId: !GetAtt RestApi.RootResourceId, PathPart: in }

  RestInAny:
    Type: AWS::ApiGateway::Resource
    Condition: UsesRestApi
    Properties: { RestApiId: !Ref RestApi, ParentId: !Ref RestIn, PathPart: "{proxy+}" }

  RestStatus:
    Type: AWS::ApiGateway::Resource
    Condition: UsesRestApi
    Properties: { RestApiId: !Ref RestApi, ParentId: !GetAtt RestApi.RootResourceId, PathPart: status }

  RestStatusAny:
    Type: AWS::ApiGateway::Resource
    Condition: UsesRestApi
    Properties: { RestApiId: !Ref RestApi, ParentId: !Ref RestStatus, PathPart: "{proxy+}" }

  RestAny:
    Type: AWS::ApiGateway::Resource
    Condition: UsesRestApi
    Properties: { RestApiId: !Ref RestApi, ParentId: !GetAtt RestApi.RootResourceId, PathPart: "{proxy+}" }

  InboundMethod:
    # checkov:skip=CKV_AWS_59:The function checks the URL's signature.
    Type: AWS::ApiGateway::Method
    Condition: UsesRestApi
    Properties:
      RestApiId: !Ref RestApi
      ResourceId: !Ref RestInAny
      HttpMethod: ANY
      AuthorizationType: NONE
      Integration:
        Type: AWS_PROXY
        IntegrationHttpMethod: POST
        Uri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${IngestFunction.Arn}/invocations

  StatusMethod:
    # checkov:skip=CKV_AWS_59:The function checks the URL's signature.
    Type: AWS::ApiGateway::Method
    Condition: UsesRestApi
    Properties:
      RestApiId: !Ref RestApi
      ResourceId: !Ref RestStatusAny
      HttpMethod: ANY
      AuthorizationType: NONE
      Integration:
        Type: AWS_PROXY
        IntegrationHttpMethod: POST
        Uri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${IngestFunction.Arn}/invocations

  AdminMethod:
    # checkov:skip=CKV_AWS_59:The function checks a bearer token.
    Type: AWS::ApiGateway::Method
    Condition: UsesRestApi
    Properties:
      RestApiId: !Ref RestApi
      ResourceId: !Ref RestAny
      HttpMethod: ANY
      AuthorizationType: NONE
      Integration:
        Type: AWS_PROXY
        IntegrationHttpMethod: POST
        Uri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${AdminFunction.Arn}/invocations

  ConsoleMethod:
    # checkov:skip=CKV_AWS_59:The function checks a bearer token.
    Type: AWS::ApiGateway::Method
    Condition: UsesRestApi
    Properties:
      RestApiId: !Ref RestApi
      ResourceId: !GetAtt RestApi.RootResourceId
      HttpMethod: ANY
      AuthorizationType: NONE
      Integration:
        Type: AWS_PROXY
        IntegrationHttpMethod: POST
        Uri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${AdminFunction.Arn}/invocations

  # A deployment is a snapshot: give this a new logical id whenever the REST API changes.
  RestDeployment1:
    Type: AWS::ApiGateway::Deployment
    Condition: UsesRestApi
    DependsOn: [InboundMethod, StatusMethod, AdminMethod, ConsoleMethod]
    Properties:
      RestApiId: !Ref RestApi

  RestStage:
    # checkov:skip=CKV_AWS_73:Traces would hold inbound paths, which hold URL signatures.
    # checkov:skip=CKV_AWS_76:Inbound paths hold URL signatures. The functions log each event by its id.
    # checkov:skip=CKV_AWS_120:No answer may be cached.
    Type: AWS::ApiGateway::Stage
    Condition: UsesRestApi
    Properties:
      RestApiId: !Ref RestApi
      DeploymentId: !Ref RestDeployment1
      StageName: live

  WebAclAssociation:
    Type: AWS::WAFv2::WebACLAssociation
    Condition: HasWebAcl
    Properties:
      ResourceArn: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}::/restapis/${RestApi}/stages/${RestStage}
      WebACLArn: !Ref WebAclArn

  # Either API

  IngestPermission:
    Type: AWS::Lambda::Permission
    Condition: UsesGateway
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref IngestFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !If
        - UsesRestApi
        - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${RestApi}/*
        - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  AdminPermission:
    Type: AWS::Lambda::Permission
    Condition: UsesGateway
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref AdminFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !If
        - UsesRestApi
        - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${RestApi}/*
        - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  Domain:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      DomainNameConfigurations:
        - { CertificateArn: !Ref CertificateArn, EndpointType: REGIONAL, SecurityPolicy: TLS_1_2 }

  DomainMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasDomain
    Properties:
      DomainName: !Ref Domain
      ApiId: !If [UsesRestApi, !Ref RestApi, !Ref Api]
      Stage: !If [UsesRestApi, !Ref RestStage, !Ref Stage]

  DomainRecord:
    Type: AWS::Route53::RecordSet
    Condition: HasHostedZone
    Properties:
      HostedZoneId: !Ref HostedZoneId
      Name: !Ref DomainName
      Type: A
      AliasTarget:
        DNSName: !GetAtt Domain.RegionalDomainName
        HostedZoneId: !GetAtt Domain.RegionalHostedZoneId

  # Function URLs. Each needs both of its permissions.

  IngestUrl:
    # checkov:skip=CKV_AWS_258:Senders have no AWS credentials. The function checks the URL's and the provider's signatures.
    Type: AWS::Lambda::Url
    Condition: UsesFunctionUrl
    Properties:
      TargetFunctionArn: !GetAtt IngestFunction.Arn
      AuthType: NONE

  IngestUrlPermission:
    # checkov:skip=CKV_AWS_301:It admits only requests to the function's URL.
    Type: AWS::Lambda::Permission
    Condition: UsesFunctionUrl
    Properties:
      Action: lambda:InvokeFunctionUrl
      FunctionName: !Ref IngestFunction
      Principal: "*"
      FunctionUrlAuthType: NONE

  IngestUrlInvokePermission:
    # checkov:skip=CKV_AWS_301:It admits only requests to the function's URL.
    Type: AWS::Lambda::Permission
    Condition: UsesFunctionUrl
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref IngestFunction
      Principal: "*"
      InvokedViaFunctionUrl: true

  AdminUrl:
    # checkov:skip=CKV_AWS_258:The function checks a bearer token, and AdminAllow.
    Type: AWS::Lambda::Url
    Condition: UsesFunctionUrl
    Properties:
      TargetFunctionArn: !GetAtt AdminFunction.Arn
      AuthType: NONE

  AdminUrlPermission:
    # checkov:skip=CKV_AWS_301:It admits only requests to the function's URL.
    Type: AWS::Lambda::Permission
    Condition: UsesFunctionUrl
    Properties:
      Action: lambda:InvokeFunctionUrl
      FunctionName: !Ref AdminFunction
      Principal: "*"
      FunctionUrlAuthType: NONE

  AdminUrlInvokePermission:
    # checkov:skip=CKV_AWS_301:It admits only requests to the function's URL.
    Type: AWS::Lambda::Permission
    Condition: UsesFunctionUrl
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref AdminFunction
      Principal: "*"
      InvokedViaFunctionUrl: true

  # Functions. Only the three that call out join the VPC, so a broken NAT gateway turns no sender away.

  IngestFunction:
    # checkov:skip=CKV_AWS_115:A new account has too little concurrency to reserve any.
    # checkov:skip=CKV_AWS_116:Its caller waits for the answer.
    # checkov:skip=CKV_AWS_117:It calls only AWS services.
    # checkov:skip=CKV_AWS_173:Its environment holds no secret.
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/ingest/
      Role: !GetAtt IngestRole.Arn
      Timeout: !If [UsesFunctionUrl, 64, 29]
      LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: DEBUG, LogGroup: !Ref IngestLogs }
      Environment:
        Variables:
          HOOKWEIR_LONGEST_WAIT_MS: !If [UsesFunctionUrl, "60000", "25000"]
          HOOKWEIR_WAITING_CALLERS: !Ref WaitingCallers
          HOOKWEIR_PUBLIC_URL: !If
            - HasPublicUrl
            - !Ref PublicUrl
            - !If [HasDomain, !Join ["", ["https://", !Ref DomainName]], ""]

  ConsumerFunction:
    # checkov:skip=CKV_AWS_115:A new account has too little concurrency to reserve any.
    # checkov:skip=CKV_AWS_116:Its queues have a dead-letter queue.
    # checkov:skip=CKV_AWS_173:Its environment holds no secret.
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/consumer/
      Role: !GetAtt ConsumerRole.Arn
      Timeout: !Ref ConsumerTimeoutSeconds
      LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: DEBUG, LogGroup: !Ref ConsumerLogs }
      VpcConfig: !If
        - InVpc
        - { SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds] }
        - !Ref AWS::NoValue
      # It queues its own retries, which Lambda would stop as a loop after 16.
      RecursiveLoop: Allow

  AdminFunction:
    # checkov:skip=CKV_AWS_115:A new account has too little concurrency to reserve any.
    # checkov:skip=CKV_AWS_116:Its caller waits for the answer.
    # checkov:skip=CKV_AWS_173:Its environment holds no secret.
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/admin/
      Role: !GetAtt AdminRole.Arn
      Timeout: 29
      LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: DEBUG, LogGroup: !Ref AdminLogs }
      VpcConfig: !If
        - InVpc
        - { SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds] }
        - !Ref AWS::NoValue
      Environment:
        Variables:
          HOOKWEIR_TOKEN_SECRET_ARN: !If [NewToken, !GetAtt AdminToken.Id, !Ref AdoptTokenSecretArn]
          HOOKWEIR_ADMIN_ALLOW: !Ref AdminAllow
          HOOKWEIR_DESTINATION_ARNS: !Ref DestinationArns
          # With Function URLs, admin's own address is not the one that senders use.
          HOOKWEIR_PUBLIC_URL: !If
            - HasPublicUrl
            - !Ref PublicUrl
            - !If
              - UsesFunctionUrl
              - !GetAtt IngestUrl.FunctionUrl
              - !If [HasDomain, !Join ["", ["https://", !Ref DomainName]], ""]

  ResurrectFunction:
    # checkov:skip=CKV_AWS_115:A new account has too little concurrency to reserve any.
    # checkov:skip=CKV_AWS_116:The next run makes up for a failed one.
    # checkov:skip=CKV_AWS_117:It calls only AWS services.
    # checkov:skip=CKV_AWS_173:Its environment holds no secret.
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/resurrect/
      Role: !GetAtt ResurrectRole.Arn
      Timeout: 300
      LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: DEBUG, LogGroup: !Ref ResurrectLogs }
      Events:
        Schedule:
          Type: Schedule
          Properties: { Schedule: rate(5 minutes) }

  RetentionFunction:
    # checkov:skip=CKV_AWS_115:A new account has too little concurrency to reserve any.
    # checkov:skip=CKV_AWS_116:The next run makes up for a failed one.
    # checkov:skip=CKV_AWS_117:It calls only AWS services.
    # checkov:skip=CKV_AWS_173:Its environment holds no secret.
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/retention/
      Role: !GetAtt RetentionRole.Arn
      Timeout: 900
      LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: DEBUG, LogGroup: !Ref RetentionLogs }
      Events:
        Schedule:
          Type: Schedule
          Properties: { Schedule: rate(1 hour) }

  # Hourly and not monthly, so that a missed run is made up within the hour.
  QuotaResetFunction:
    # checkov:skip=CKV_AWS_115:A new account has too little concurrency to reserve any.
    # checkov:skip=CKV_AWS_116:The next run makes up for a failed one.
    # checkov:skip=CKV_AWS_117:It calls only AWS services.
    # checkov:skip=CKV_AWS_173:Its environment holds no secret.
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/quota-reset/
      Role: !GetAtt QuotaResetRole.Arn
      Timeout: 300
      LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: DEBUG, LogGroup: !Ref QuotaResetLogs }
      Events:
        Schedule:
          Type: Schedule
          Properties: { Schedule: "cron(0 * * * ? *)" }

  SchedulerFunction:
    # checkov:skip=CKV_AWS_115:A new account has too little concurrency to reserve any.
    # checkov:skip=CKV_AWS_116:The next run makes up for a failed one.
    # checkov:skip=CKV_AWS_173:Its environment holds no secret.
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/scheduler/
      Role: !GetAtt SchedulerRole.Arn
      Timeout: 55
      LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: DEBUG, LogGroup: !Ref SchedulerLogs }
      VpcConfig: !If
        - InVpc
        - { SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds] }
        - !Ref AWS::NoValue
      Events:
        Schedule:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }

  # The next run makes up for a failed one, and retries would pile up on a small account.
  SchedulerRetries:
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref SchedulerFunction
      Qualifier: $LATEST
      MaximumRetryAttempts: 0
      MaximumEventAgeInSeconds: 60

  SourceFunction:
    # checkov:skip=CKV_AWS_115:A new account has too little concurrency to reserve any.
    # checkov:skip=CKV_AWS_116:SourceFailures names an on-failure queue.
    # checkov:skip=CKV_AWS_117:It calls only AWS services.
    # checkov:skip=CKV_AWS_173:Its environment holds no secret.
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/source/
      Role: !GetAtt SourceRole.Arn
      Timeout: 30
      LoggingConfig: { LogFormat: JSON, ApplicationLogLevel: DEBUG, LogGroup: !Ref SourceLogs }

  SourceFailures:
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref SourceFunction
      Qualifier: $LATEST
      MaximumRetryAttempts: 2
      DestinationConfig:
        OnFailure: { Destination: !GetAtt SourceFailureQueue.Arn }

  SourceRule:
    Type: AWS::Events::Rule
    Condition: HasEventSources
    Properties:
      EventBusName: !Ref EventBusName
      EventPattern:
        source: !Split [",", !Ref EventSources]
      Targets:
        - { Id: source, Arn: !GetAtt SourceFunction.Arn }

  SourceRulePermission:
    Type: AWS::Lambda::Permission
    Condition: HasEventSources
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SourceFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt SourceRule.Arn

  SourceQueueMapping:
    Type: AWS::Lambda::EventSourceMapping
    Condition: HasSourceQueue
    Properties:
      EventSourceArn: !Ref SourceQueueArn
      FunctionName: !Ref SourceFunction
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: { MaximumConcurrency: 2 }

  SourceStreamMapping:
    Type: AWS::Lambda::EventSourceMapping
    Condition: HasSourceStream
    Properties:
      EventSourceArn: !Ref SourceStreamArn
      FunctionName: !Ref SourceFunction
      BatchSize: 100
      # LATEST can miss changes while the mapping is being made.
      StartingPosition: TRIM_HORIZON
      FunctionResponseTypes: [ReportBatchItemFailures]
      DestinationConfig:
        OnFailure: { Destination: !GetAtt SourceFailureQueue.Arn }

  # No batching window: any window can add 20 s of waiting on a quiet queue.
  IntakeMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt IntakeQueue.Arn
      FunctionName: !Ref ConsumerFunction
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Concurrency, !Ref ConsumerConcurrency, Number]

  RetryMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt RetryQueue.Arn
      FunctionName: !Ref ConsumerFunction
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Concurrency, !Ref ConsumerConcurrency, Number]

  IngestLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref FunctionLogDays
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  ConsumerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref FunctionLogDays
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  AdminLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref FunctionLogDays
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  ResurrectLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref FunctionLogDays
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  RetentionLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref FunctionLogDays
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  QuotaResetLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref FunctionLogDays
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  SchedulerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref FunctionLogDays
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  SourceLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref FunctionLogDays
      KmsKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  # Permissions. The roles are written out because SAM's own grant every queue and log group.
  # On AWS the sqs:*Batch names grant nothing: the plain action covers a batch. ministack asks for them.

  BasePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What every function needs.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Without it, a missing key reads as 403 instead of 404.
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}"
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !If [NewKey, !GetAtt EncryptionKey.Id, !Ref AdoptKeySecretArn]
          - !If
            - HasKmsKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition:
                StringEquals:
                  kms:ViaService:
                    - !Sub s3.${AWS::Region}.amazonaws.com
                    - !Sub sqs.${AWS::Region}.amazonaws.com
                    - !Sub dynamodb.${AWS::Region}.amazonaws.com
                    - !Sub secretsmanager.${AWS::Region}.amazonaws.com
            - !Ref AWS::NoValue

  VpcPolicy:
    # checkov:skip=CKV_AWS_111:Lambda requires these on every resource. The second statement denies them to our code.
    Type: AWS::IAM::ManagedPolicy
    Condition: InVpc
    Properties:
      Description: Let Lambda, but not the function's own code, manage network interfaces.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:AssignPrivateIpAddresses
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          - Effect: Deny
            Action: ec2:*
            Resource: "*"
            Condition:
              "Null": { "lambda:SourceFunctionArn": "false" }

  TablePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read and write the table.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:BatchGetItem
              - dynamodb:Query
              - dynamodb:UpdateItem
              - dynamodb:DeleteItem
            Resource: !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableInUse.Value}"

  RecoveryPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Restore config and events, measure the backlog and redrive dead letters.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource:
              - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
              - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/routes/*"
              - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/config/*"
              - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/checkpoints/*"
          # To erase, and to erase again after a restore.
          - Effect: Allow
            Action: s3:DeleteObject
            Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
          - Effect: Allow
            Action: [sqs:SendMessage, sqs:SendMessageBatch, sqs:GetQueueAttributes]
            Resource: [!GetAtt IntakeQueue.Arn, !GetAtt RetryQueue.Arn]
          - Effect: Allow
            Action:
              - sqs:ReceiveMessage
              - sqs:DeleteMessage
              - sqs:DeleteMessageBatch
              - sqs:ChangeMessageVisibility
              - sqs:ChangeMessageVisibilityBatch
              - sqs:GetQueueAttributes
            Resource: !GetAtt DeadLetterQueue.Arn

  DestinationsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasDestinationArns
    Properties:
      Description: Deliver to the AWS destinations that the operator named.
      Roles: [!Ref ConsumerRole, !Ref AdminRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [sqs:SendMessage, sns:Publish, ses:SendEmail, events:PutEvents, lambda:InvokeFunction]
            Resource: !Split [",", !Ref DestinationArns]

  SecretsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasSecretArns
    Properties:
      Description: Read the secrets and parameters that the operator named.
      Roles: [!Ref IngestRole, !Ref ConsumerRole, !Ref AdminRole, !Ref SchedulerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [secretsmanager:GetSecretValue, ssm:GetParameter]
            Resource: !Split [",", !Ref SecretArns]

  IngestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy]
      Policies:
        - PolicyName: ingest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt IngestLogs.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/routes/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/checkpoints/head"
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:SendMessageBatch]
                Resource: !GetAtt IntakeQueue.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:UpdateItem]
                Resource: !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableInUse.Value}"

  ConsumerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy, !Ref TablePolicy, !If [InVpc, !Ref VpcPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: consumer
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ConsumerLogs.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/routes/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/config/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/checkpoints/head"
              - Effect: Allow
                Action: s3:PutObject
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/routes/throttle/*"
              # For an erased event that was logged again from a copy in the queue.
              - Effect: Allow
                Action: s3:DeleteObject
                Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
              - Effect: Allow
                Action:
                  - sqs:SendMessage
                  - sqs:SendMessageBatch
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:DeleteMessageBatch
                  - sqs:ChangeMessageVisibility
                  - sqs:ChangeMessageVisibilityBatch
                  - sqs:GetQueueAttributes
                Resource: [!GetAtt IntakeQueue.Arn, !GetAtt RetryQueue.Arn]

  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy, !Ref TablePolicy, !Ref RecoveryPolicy, !If [InVpc, !Ref VpcPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: admin
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AdminLogs.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !If [NewToken, !GetAtt AdminToken.Id, !Ref AdoptTokenSecretArn]

  ResurrectRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy, !Ref TablePolicy, !Ref RecoveryPolicy]
      Policies:
        - PolicyName: resurrect
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ResurrectLogs.Arn

  RetentionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy]
      Policies:
        - PolicyName: retention
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt RetentionLogs.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/config/directory"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/checkpoints/head"
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/checkpoints/parts/*"
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/checkpoints/parts/*"
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query]
                Resource: !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableInUse.Value}"

  QuotaResetRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy]
      Policies:
        - PolicyName: quota-reset
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt QuotaResetLogs.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/config/*"
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:SendMessageBatch]
                Resource: !GetAtt RetryQueue.Arn

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy, !Ref TablePolicy, !If [InVpc, !Ref VpcPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: scheduler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SchedulerLogs.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/routes/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/config/*"
                  - !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/checkpoints/head"
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:SendMessageBatch, sqs:GetQueueAttributes]
                Resource: [!GetAtt IntakeQueue.Arn, !GetAtt RetryQueue.Arn]
              - Effect: Allow
                Action: sqs:GetQueueAttributes
                Resource: !GetAtt DeadLetterQueue.Arn

  SourceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy]
      Policies:
        - PolicyName: source
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SourceLogs.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/config/*"
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "arn:${AWS::Partition}:s3:::${BucketInUse.Value}/log/*"
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:SendMessageBatch]
                Resource: [!GetAtt IntakeQueue.Arn, !GetAtt SourceFailureQueue.Arn]
              - !If
                - HasSourceQueue
                - Effect: Allow
                  Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                  Resource: !Ref SourceQueueArn
                - !Ref AWS::NoValue
              - !If
                - HasSourceStream
                - Effect: Allow
                  Action: [dynamodb:DescribeStream, dynamodb:GetRecords, dynamodb:GetShardIterator, dynamodb:ListStreams]
                  Resource: !Ref SourceStreamArn
                - !Ref AWS::NoValue

  # Alarms. Each lists at $0.10 a month.

  FailedDeliveriesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A delivery has failed for good. See `hookweir events list --status failed`.
      Namespace: Hookweir
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      MetricName: FailedDeliveries
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  OpenBreakersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A destination keeps failing, and its events are held. See `hookweir connections list`.
      Namespace: Hookweir
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      MetricName: OpenBreakers
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  HeldEventsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event has been held for over a day. See `hookweir status`.
      Namespace: Hookweir
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      MetricName: OldestHeldSeconds
      Statistic: Maximum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 86400
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The consumer could not handle some messages. See its log, then `hookweir resurrect`.
      Namespace: AWS/SQS
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      MetricName: ApproximateNumberOfMessagesVisible
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  BacklogAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Events wait over five minutes for a consumer. See `hookweir doctor`, or raise ConsumerConcurrency.
      Namespace: AWS/SQS
      Dimensions: [{ Name: QueueName, Value: !GetAtt IntakeQueue.QueueName }]
      MetricName: ApproximateAgeOfOldestMessage
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  IngestErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Senders got 503, since their events could not be stored. See `hookweir doctor`.
      Namespace: Hookweir
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      MetricName: IngestErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  IngestCrashesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The ingest function failed to start, crashed or timed out. See its log.
      Namespace: AWS/Lambda
      Dimensions: [{ Name: FunctionName, Value: !Ref IngestFunction }]
      MetricName: Errors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  IngestThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda turned senders away. Raise the account's concurrency limit.
      Namespace: AWS/Lambda
      Dimensions: [{ Name: FunctionName, Value: !Ref IngestFunction }]
      MetricName: Throttles
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  # Silence counts, so this also tells of a scheduler that has stopped.
  StaleCheckpointAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No checkpoint for half an hour, or no word from the scheduler. See its log and resurrect's.
      Namespace: Hookweir
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      MetricName: CheckpointAgeSeconds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 1800
      TreatMissingData: breaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  SourceFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No route took an event from an AWS source. It is in the source failure queue.
      Namespace: AWS/SQS
      Dimensions: [{ Name: QueueName, Value: !GetAtt SourceFailureQueue.QueueName }]
      MetricName: ApproximateNumberOfMessagesVisible
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  SourceStreamAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasSourceStream
    Properties:
      AlarmDescription: A DynamoDB stream is 15 minutes behind, and keeps changes for only a day. See the source function's log.
      Namespace: AWS/Lambda
      Dimensions: [{ Name: FunctionName, Value: !Ref SourceFunction }]
      MetricName: IteratorAge
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 900000
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "properties": {"title": "Requests", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Invocations", "FunctionName", "${IngestFunction}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Time to answer, p99", "region": "${AWS::Region}", "stat": "p99", "metrics": [
            ["AWS/Lambda", "Duration", "FunctionName", "${IngestFunction}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Senders turned away", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["Hookweir", "IngestErrors", "Stack", "${AWS::StackName}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${IngestFunction}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${IngestFunction}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Backlog", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${IntakeQueue.QueueName}"],
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}"],
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${SourceFailureQueue.QueueName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Ages in seconds", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${IntakeQueue.QueueName}"],
            ["Hookweir", "OldestHeldSeconds", "Stack", "${AWS::StackName}"],
            ["Hookweir", "CheckpointAgeSeconds", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Failed deliveries", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["Hookweir", "FailedDeliveries", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Open breakers", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["Hookweir", "OpenBreakers", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Errors", "FunctionName", "${ConsumerFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${AdminFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${ResurrectFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${RetentionFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${QuotaResetFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${SchedulerFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${SourceFunction}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Concurrent executions", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/Lambda", "ConcurrentExecutions"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${IngestFunction}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${ConsumerFunction}"]]}}
        ]}

Outputs:
  ApiUrl:
    Description: The value for HOOKWEIR_URL.
    Value: !If
      - UsesFunctionUrl
      - !Join ["", ["https://", !Select [2, !Split ["/", !GetAtt AdminUrl.FunctionUrl]]]]
      - !If
        - HasDomain
        - !Join ["", ["https://", !Ref DomainName]]
        - !If
          - UsesRestApi
          - !Sub https://${RestApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/${RestStage}
          - !GetAtt Api.ApiEndpoint
  IngestUrl:
    Condition: UsesFunctionUrl
    Description: Where inbound URLs start. With either API, they start with ApiUrl.
    Value: !Join ["", ["https://", !Select [2, !Split ["/", !GetAtt IngestUrl.FunctionUrl]]]]
  DomainTarget:
    Condition: HasDomain
    Description: Where the custom domain's DNS record points.
    Value: !GetAtt Domain.RegionalDomainName
  AdminTokenSecretArn:
    Description: The secret that holds the value for HOOKWEIR_TOKEN.
    Value: !If [NewToken, !GetAtt AdminToken.Id, !Ref AdoptTokenSecretArn]
  EncryptionKeySecretArn:
    Value: !If [NewKey, !GetAtt EncryptionKey.Id, !Ref AdoptKeySecretArn]
  BucketName:
    Value: !GetAtt BucketInUse.Value
  TableName:
    Value: !GetAtt TableInUse.Value
  IntakeQueueName:
    Value: !GetAtt IntakeQueue.QueueName
  RetryQueueName:
    Value: !GetAtt RetryQueue.QueueName
  DeadLetterQueueName:
    Value: !GetAtt DeadLetterQueue.QueueName
  SourceFunctionArn:
    Description: The function to which further rules, queues and streams can be wired.
    Value: !GetAtt SourceFunction.Arn
  SourceFailureQueueName:
    Description: Where the events go that no route took from EventBridge.
    Value: !GetAtt SourceFailureQueue.QueueName
