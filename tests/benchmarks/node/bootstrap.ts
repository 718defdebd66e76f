// The least that can stand in for Lambda's Node runtime, whose own start and work are so left out of Node's figures.
import { Agent, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { handler, type HttpEvent } from "./handler.ts";

const base = `http://${process.env.AWS_LAMBDA_RUNTIME_API ?? ""}/2018-06-01/runtime/invocation`;
const agent = new Agent({ keepAlive: true });

const call = (method: string, path: string, body?: string) =>
  new Promise<IncomingMessage>((resolve, reject) => {
    request(`${base}/${path}`, { method, agent }, resolve).on("error", reject).end(body);
  });

async function run() {
  for (;;) {
    const next = await call("GET", "next");
    const result = await handler(JSON.parse(await text(next)) as HttpEvent);
    const id = String(next.headers["lambda-runtime-aws-request-id"]);
    await text(await call("POST", `${id}/response`, JSON.stringify(result)));
  }
}

void run();
