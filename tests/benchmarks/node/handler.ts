// The ingest function's job for a GitHub route, as one would write it in Node. It reads and writes Hookweir's formats.
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { Agent } from "node:https";
import { GetObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { SendMessageBatchCommand, SQSClient } from "@aws-sdk/client-sqs";
import { xchacha20poly1305 } from "@noble/ciphers/chacha.js";

export interface HttpEvent {
  rawPath: string;
  headers: Record<string, string>;
  body: string;
}

interface Route {
  account: string;
  version: number;
  signature: string;
  source: { secrets: string[] };
  readAt: number;
}

const CACHE_MS = 5000;
const { HOOKWEIR_BUCKET: Bucket, HOOKWEIR_INTAKE_QUEUE_URL: QueueUrl, HOOKWEIR_KEY_SECRET_ARN: SecretId } = process.env;

// One pool of connections, as in the Rust function.
const shared = { requestHandler: { httpsAgent: new Agent({ keepAlive: true }) } };
const s3 = new S3Client({
  ...shared,
  forcePathStyle: true,
  requestChecksumCalculation: "WHEN_REQUIRED",
  responseChecksumValidation: "WHEN_REQUIRED",
});
const sqs = new SQSClient({ ...shared, md5: false });
const hmac = (key: string, message: string | Buffer) => createHmac("sha256", key).update(message).digest();
const key = new SecretsManagerClient(shared)
  .send(new GetSecretValueCommand({ SecretId }))
  .then(({ SecretString }) => hmac(SecretString ?? "", "encrypt"));
const routes = new Map<string, Route>();

async function readRoute(id: string): Promise<Route> {
  const Key = `routes/${id}`;
  const { Body } = await s3.send(new GetObjectCommand({ Bucket, Key }));
  const [, card] = JSON.parse((await Body?.transformToString()) ?? "") as [number, Route & { secrets: string }];
  const sealed = Buffer.from(card.secrets.split(".")[2] ?? "", "base64");
  const plain = xchacha20poly1305(await key, sealed.subarray(0, 24), Buffer.from(Key)).decrypt(sealed.subarray(24));
  const route = { ...card, ...(JSON.parse(Buffer.from(plain).toString()) as object), readAt: Date.now() };
  routes.set(id, route);
  return route;
}

const same = (a: string, b: string) => a.length === b.length && timingSafeEqual(Buffer.from(a), Buffer.from(b));
const answer = (statusCode: number, body: object) => ({
  statusCode,
  headers: { "content-type": "application/json" },
  body: JSON.stringify(body),
});

export async function handler(event: HttpEvent) {
  const [, , routeId = "", urlSignature = ""] = event.rawPath.split("/");
  const route = routes.get(routeId) ?? (await readRoute(routeId));
  if (!same(urlSignature, route.signature)) return answer(404, { error: "not_found" });

  const body = Buffer.from(event.body);
  const { "x-hub-signature-256": signature = "", ...headers } = event.headers;
  const signs = (secret: string) => same(signature, `sha256=${hmac(secret, body).toString("hex")}`);
  if (!route.source.secrets.some(signs)) return answer(401, { error: "invalid_signature" });

  const id = `evt_${Date.now().toString(32)}${randomBytes(10).toString("hex")}`;
  const head = { id, account: route.account, version: route.version, headers: Object.entries(headers), verified: true };
  const record = Buffer.concat([Buffer.from(`\x01${JSON.stringify(head)}\n`), body]);
  const MessageBody = JSON.stringify([1, { event: { record: record.toString("base64"), is_logged: true } }]);
  const [sent] = await Promise.all([
    sqs.send(new SendMessageBatchCommand({ QueueUrl, Entries: [{ Id: "0", MessageBody, MessageGroupId: routeId }] })),
    s3.send(new PutObjectCommand({ Bucket, Key: `log/${route.account}/0/${id}`, Body: record, IfNoneMatch: "*" })),
    Date.now() - route.readAt > CACHE_MS && readRoute(routeId),
  ]);
  return sent.Failed?.length ? answer(503, { error: "unavailable" }) : answer(200, { id, status: "accepted" });
}
