import { Cloud, Globe, MessageSquare, Route } from "lucide-react";

export const isChat = (kind: string) => ["slack", "teams", "discord"].includes(kind);
export const isAws = (kind: string) => ["sqs", "sns", "eventbridge", "lambda"].includes(kind);

export function KindIcon({ kind }: { kind: string }) {
  return (
    <span className="tile">
      {isChat(kind) ? <MessageSquare /> : isAws(kind) ? <Cloud /> : kind === "route" ? <Route /> : <Globe />}
    </span>
  );
}
