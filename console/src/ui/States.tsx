import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, CircleCheck, Info, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import type { Tone } from "./Badge";
import { Button } from "./Button";

const ICONS = { good: CircleCheck, warn: TriangleAlert, bad: CircleAlert, idle: Info, info: Info };

export function Notice({ tone, action, children }: { tone: Tone; action?: ReactNode; children: ReactNode }) {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <Icon />
      <div className="grow">{children}</div>
      {action}
    </div>
  );
}

/** The server's messages mark names with backticks. */
export function Message({ text }: { text: string }) {
  const capital = text.charAt(0).toUpperCase() + text.slice(1);
  return capital.split("`").map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));
}

export function Failure({ error, retry }: { error: Error | null; retry?: () => void }) {
  if (!error) return null;
  const problems = error instanceof ApiError ? error.problems : [];
  return (
    <Notice tone="bad" action={retry && <Button onClick={retry}>Try again</Button>}>
      {problems.length === 0 && <Message text={error.message} />}
      {problems.map(({ place, message }, at) => (
        <p key={at}>
          <Message text={message} /> <small className="mono">{place.join(".")}</small>
        </p>
      ))}
    </Notice>
  );
}

export function Empty({
  icon: Icon,
  title,
  action,
  children,
}: {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}) {
  return (
    <div className="empty">
      <span className="tile">
        <Icon />
      </span>
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function Skeleton() {
  return (
    <div className="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** A query's data. What was loaded stays on screen when a refresh fails, under the error. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  return (
    <>
      <Failure error={query.error} retry={() => void query.refetch()} />
      {query.data !== undefined ? children(query.data) : !query.error && <Skeleton />}
    </>
  );
}
