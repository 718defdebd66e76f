import type { ISecret } from "aws-cdk-lib/aws-secretsmanager";
import type { IParameter } from "aws-cdk-lib/aws-ssm";

/** What stands where a config takes a secret: a provider's secret, a destination's URL, a header or a credential. */
export class ConfigSecret {
  /** The secret's text, or one field of its JSON. The functions read it, and are granted the right to. */
  static fromSecret(secret: ISecret, field?: string): ConfigSecret {
    const name = secret.secretFullArn ?? secret.secretName;
    return new ConfigSecret({ secrets_manager: field === undefined ? name : `${name}#${field}` }, { secret });
  }

  /** The parameter's value. The functions read it, and are granted the right to. */
  static fromParameter(parameter: IParameter): ConfigSecret {
    return new ConfigSecret({ ssm: parameter.parameterName }, { parameter });
  }

  /** Text that is no secret, such as a plain URL. Whoever can read the CloudFormation template sees it. */
  static notSecret(text: string): ConfigSecret {
    return new ConfigSecret(text, {});
  }

  private constructor(
    /** As a config file would have it. */
    readonly written: string | Record<string, string>,
    readonly keptIn: { readonly secret?: ISecret; readonly parameter?: IParameter },
  ) {}
}
