AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Hookweir, a webhook router

Parameters:
  Architecture:
    Description: The processor that the binaries in target/lambda were built for.
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
  AllowPrivate:
    Description: Comma-separated CIDR ranges that deliveries may reach besides public addresses.
    Type: String
    Default: ""
  DestinationArns:
    Description: Comma-separated ARNs of the queues, topics, event buses and functions that routes may deliver to.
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
      The most consumers that run at once for each of the two queues. The default leaves 4 of a new
      account's 10 concurrent executions free, so that draining a backlog cannot starve ingest.
    Type: Number
    Default: 3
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
    Description: Whether the bucket refuses plain HTTP. Set it to false only on an emulator, which has no TLS.
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]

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
        HOOKWEIR_BUCKET: !Ref Bucket
        HOOKWEIR_TABLE: !Ref Table
        HOOKWEIR_INTAKE_QUEUE_URL: !Ref IntakeQueue
        HOOKWEIR_RETRY_QUEUE_URL: !Ref RetryQueue
        HOOKWEIR_DEAD_LETTER_QUEUE_URL: !Ref DeadLetterQueue
        HOOKWEIR_KEY_SECRET_ARN: !GetAtt EncryptionKey.Id
        HOOKWEIR_CACHE_MS: !Ref ConfigCacheMilliseconds
        HOOKWEIR_ALLOW_PRIVATE: !Ref AllowPrivate
        HOOKWEIR_DESTINATION_ARNS: !Ref DestinationArns
        HOOKWEIR_PUBLIC_URL: !Ref PublicUrl
        HOOKWEIR_TRUSTED_PROXIES: !Ref TrustedProxies
        HOOKWEIR_ROW_DAYS: !Ref RowDays
        HOOKWEIR_LOG_DAYS: !Ref LogDays
        HOOKWEIR_SETTLE_MS: !Ref SettleMilliseconds
        HOOKWEIR_ORDER_DELAY_MS: !Ref OrderDelayMilliseconds

Resources:
  # Storage

  # No expiry rule: only the retention function knows which old events are still open.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: TlsRequired
    DeletionPolicy: Retain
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
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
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

  # A destination's failure uses no receive; only our own does. Ten ride out half an hour's
  # outage, and resurrect redrives whatever a longer one pushes into the dead-letter queue.
  IntakeQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      VisibilityTimeout: !Ref VisibilitySeconds
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 10

  RetryQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      VisibilityTimeout: !Ref VisibilitySeconds
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 10

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  # Letters and digits only. The list stands for ExcludePunctuation, which ministack ignores.
  EncryptionKey:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Description: Encrypts Hookweir's stored secrets. They cannot be read if it is changed or lost.
      GenerateSecretString:
        PasswordLength: 64
        ExcludeCharacters: '!"#$%&''()*+,-./:;<=>?@[\]^_`{|}~'

  AdminToken:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Description: Hookweir's root admin token.
      GenerateSecretString:
        PasswordLength: 64
        ExcludeCharacters: '!"#$%&''()*+,-./:;<=>?@[\]^_`{|}~'

  # HTTP API

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  # No access log: inbound paths hold URL signatures.
  Stage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true

  IngestIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt IngestFunction.Arn
      PayloadFormatVersion: "2.0"

  InboundRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /in/{proxy+}
      Target: !Sub integrations/${IngestIntegration}

  StatusRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /status/{proxy+}
      Target: !Sub integrations/${IngestIntegration}

  IngestPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref IngestFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  AdminIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt AdminFunction.Arn
      PayloadFormatVersion: "2.0"

  AdminRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: $default
      Target: !Sub integrations/${AdminIntegration}

  AdminPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref AdminFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  # Functions

  IngestFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/ingest/
      Role: !GetAtt IngestRole.Arn
      Timeout: 29
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref IngestLogs }
      Environment:
        Variables:
          HOOKWEIR_LONGEST_WAIT_MS: "25000"
          HOOKWEIR_WAITING_CALLERS: !Ref WaitingCallers

  ConsumerFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/consumer/
      Role: !GetAtt ConsumerRole.Arn
      Timeout: !Ref ConsumerTimeoutSeconds
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref ConsumerLogs }
      # It queues its own retries, which Lambda would stop as a loop after 16.
      RecursiveLoop: Allow

  AdminFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/admin/
      Role: !GetAtt AdminRole.Arn
      Timeout: 29
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref AdminLogs }
      Environment:
        Variables:
          HOOKWEIR_TOKEN_SECRET_ARN: !GetAtt AdminToken.Id
          HOOKWEIR_ADMIN_ALLOW: !Ref AdminAllow

  ResurrectFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/resurrect/
      Role: !GetAtt ResurrectRole.Arn
      Timeout: 300
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref ResurrectLogs }
      Events:
        Schedule:
          Type: Schedule
          Properties: { Schedule: rate(5 minutes) }

  RetentionFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/retention/
      Role: !GetAtt RetentionRole.Arn
      Timeout: 900
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref RetentionLogs }
      Events:
        Schedule:
          Type: Schedule
          Properties: { Schedule: rate(1 day) }

  # Hourly and not monthly, so that a missed run is made up within the hour.
  QuotaResetFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/quota-reset/
      Role: !GetAtt QuotaResetRole.Arn
      Timeout: 300
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref QuotaResetLogs }
      Events:
        Schedule:
          Type: Schedule
          Properties: { Schedule: "cron(0 * * * ? *)" }

  SchedulerFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/scheduler/
      Role: !GetAtt SchedulerRole.Arn
      Timeout: 55
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref SchedulerLogs }
      Events:
        Schedule:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }

  SourceFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/source/
      Role: !GetAtt SourceRole.Arn
      Timeout: 30
      LoggingConfig: { LogFormat: JSON, LogGroup: !Ref SourceLogs }

  # Not the dead-letter queue: resurrect would redrive these as if they were its own messages.
  SourceFailureQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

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
    Properties: { RetentionInDays: !Ref FunctionLogDays }

  ConsumerLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref FunctionLogDays }

  AdminLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref FunctionLogDays }

  ResurrectLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref FunctionLogDays }

  RetentionLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref FunctionLogDays }

  QuotaResetLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref FunctionLogDays }

  SchedulerLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref FunctionLogDays }

  SourceLogs:
    Type: AWS::Logs::LogGroup
    Properties: { RetentionInDays: !Ref FunctionLogDays }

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
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !GetAtt EncryptionKey.Id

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
            Resource: !GetAtt Table.Arn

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
              - !Sub "${Bucket.Arn}/log/*"
              - !Sub "${Bucket.Arn}/routes/*"
              - !Sub "${Bucket.Arn}/config/*"
              - !Sub "${Bucket.Arn}/checkpoints/*"
          # To erase, and to erase again after a restore.
          - Effect: Allow
            Action: s3:DeleteObject
            Resource: !Sub "${Bucket.Arn}/log/*"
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
                Resource: [!Sub "${Bucket.Arn}/routes/*", !Sub "${Bucket.Arn}/checkpoints/head"]
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "${Bucket.Arn}/log/*"
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:SendMessageBatch]
                Resource: !GetAtt IntakeQueue.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn

  ConsumerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      ManagedPolicyArns: [!Ref BasePolicy, !Ref TablePolicy]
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
                  - !Sub "${Bucket.Arn}/log/*"
                  - !Sub "${Bucket.Arn}/routes/*"
                  - !Sub "${Bucket.Arn}/config/*"
                  - !Sub "${Bucket.Arn}/checkpoints/head"
              - Effect: Allow
                Action: s3:PutObject
                Resource: [!Sub "${Bucket.Arn}/log/*", !Sub "${Bucket.Arn}/routes/throttle/*"]
              # For an erased event that was logged again from a copy in the queue.
              - Effect: Allow
                Action: s3:DeleteObject
                Resource: !Sub "${Bucket.Arn}/log/*"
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
      ManagedPolicyArns: [!Ref BasePolicy, !Ref TablePolicy, !Ref RecoveryPolicy]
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
                Resource: !GetAtt AdminToken.Id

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
                Resource: [!Sub "${Bucket.Arn}/config/directory", !Sub "${Bucket.Arn}/checkpoints/head"]
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "${Bucket.Arn}/checkpoints/parts/*"
              - Effect: Allow
                Action: s3:DeleteObject
                Resource: [!Sub "${Bucket.Arn}/log/*", !Sub "${Bucket.Arn}/checkpoints/parts/*"]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn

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
                Resource: !Sub "${Bucket.Arn}/config/*"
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
      ManagedPolicyArns: [!Ref BasePolicy, !Ref TablePolicy]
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
                  - !Sub "${Bucket.Arn}/routes/*"
                  - !Sub "${Bucket.Arn}/config/*"
                  - !Sub "${Bucket.Arn}/checkpoints/head"
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "${Bucket.Arn}/log/*"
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
                Resource: !Sub "${Bucket.Arn}/config/*"
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "${Bucket.Arn}/log/*"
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

Outputs:
  ApiUrl:
    Description: The value for HOOKWEIR_URL.
    Value: !GetAtt Api.ApiEndpoint
  AdminTokenSecretArn:
    Description: The secret that holds the value for HOOKWEIR_TOKEN.
    Value: !GetAtt AdminToken.Id
  EncryptionKeySecretArn:
    Value: !GetAtt EncryptionKey.Id
  BucketName:
    Value: !Ref Bucket
  TableName:
    Value: !Ref Table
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
