import {
  Bell,
  Clock,
  Cloud,
  Globe,
  Mail,
  MessageSquare,
  Route,
  Send,
  Webhook,
  Zap,
  type LucideIcon,
} from "lucide-react";
import { createElement } from "react";

export const isChat = (kind: string) => ["slack", "teams", "discord"].includes(kind);
export const isAws = (kind: string) => ["sqs", "sns", "eventbridge", "lambda", "ses", "dynamodb"].includes(kind);
export const isMail = (kind: string) => ["email", "ses"].includes(kind);

const ICONS = new Map<string, LucideIcon>([
  ["route", Route],
  ["webhook", Webhook],
  ["schedule", Clock],
  ["manual", Zap],
  ["system", Bell],
  ["telegram", Send],
]);

/** Of a destination or a source. */
export function KindIcon({ kind }: { kind: string }) {
  const icon = ICONS.get(kind) ?? (isChat(kind) ? MessageSquare : isMail(kind) ? Mail : isAws(kind) ? Cloud : Globe);
  return <span className="tile">{createElement(icon)}</span>;
}
