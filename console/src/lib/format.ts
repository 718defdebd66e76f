import type { Api } from "../api/client";

const numbers = new Intl.NumberFormat("en");
const moments = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});
const days = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

export const count = (n: number) => numbers.format(n);
export const plural = (n: number, one: string, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const moment = (time: string) => moments.format(new Date(time));
export const utcDay = (time: string) => days.format(new Date(time));
export const words = (name: string) => name.replaceAll("_", " ");
export const sentence = (name: string) => name.charAt(0).toUpperCase() + words(name.slice(1));
export const millis = (ms: number) => `${ms < 10 ? Number(ms.toFixed(1)) : count(Math.round(ms))}\u00a0ms`;

/** Rounds down, so that one failure in a million never reads as 100%. */
export const percent = (share: number) => `${Math.floor(share * 1000 + 1e-9) / 10}%`;

export function bytes(n: number) {
  if (n < 1024) return `${n} B`;
  return n < 1024 ** 2 ? `${(n / 1024).toFixed(1)} KB` : `${(n / 1024 ** 2).toFixed(1)} MB`;
}

export function relative(time: string, now: number) {
  const seconds = Math.round((Date.parse(time) - now) / 1000);
  const size = Math.abs(seconds);
  if (size < 2) return "now";
  const [unit, length] = (
    [
      ["d", 86_400],
      ["h", 3600],
      ["m", 60],
    ] as const
  ).find(([, length]) => size >= length) ?? ["s", 1];
  const span = `${Math.floor(size / length)}${unit}`;
  return seconds < 0 ? `${span} ago` : `in ${span}`;
}

const BRANDS = [
  "GitHub",
  "GitLab",
  "DocuSign",
  "GoCardless",
  "HubSpot",
  "LINE",
  "OpenAI",
  "PagerDuty",
  "SendGrid",
  "WhatsApp",
  "WooCommerce",
  "HTTP",
  "SQS",
  "SNS",
  "SES",
  "EventBridge",
];

/** A provider or a kind of connection, as its maker spells it. */
export const brand = (name: string) =>
  BRANDS.find((known) => known.toLowerCase() === name) ?? name.split("_").map(sentence).join(" ");

export const SOURCES: Record<Api["SourceKind"], string> = {
  webhook: "Webhooks",
  schedule: "Schedule",
  manual: "Manual runs",
  system: "System events",
  telegram: "Telegram bot",
  eventbridge: "EventBridge",
  sqs: "SQS",
  dynamodb: "DynamoDB",
};

export const sourceName = ({ source, provider }: Api["RouteView"]) =>
  source === "webhook" ? brand(provider) : SOURCES[source];

export const ORIGINS: Record<Api["Origin"], string> = {
  webhook: "webhook",
  split: "split",
  route: "forwarded",
  replay: "replay",
  recovery: "recovery",
  schedule: "schedule",
  manual: "manual",
  system: "system",
  aws: "AWS",
  poll: "polled",
};

export const MISSES: Record<Api["Miss"], string> = {
  not_found: "Unknown path",
  method_not_allowed: "Wrong method",
  unauthorized: "Bad signature",
  invalid: "Invalid body",
};
