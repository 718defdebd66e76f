import { App, Validations } from "aws-cdk-lib";
import { AwsSolutionsChecks } from "cdk-nag";
import type { HookweirProps } from "hookweir-cdk";

import { ExampleStack } from "./stack";

const app = new App();
// More props, as JSON: cdk deploy --context hookweir='{"code": "../../target/lambda"}'
const options = JSON.parse((app.node.tryGetContext("hookweir") as string | undefined) ?? "{}") as HookweirProps;
new ExampleStack(app, "hookweir", options);
Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
