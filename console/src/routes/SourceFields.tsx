import type { Api } from "../api/client";
import { ChoicesSetting, SecretSetting, TextSetting, useEditing } from "../config/Bound";
import { sourceOf, sourcePath, switchSource } from "../config/source";
import { sentence, SOURCES } from "../lib/format";
import { Select } from "../ui/Fields";
import { isAws } from "../ui/KindIcon";

const SYSTEM_EVENTS = [
  "delivery_failed",
  "breaker_opened",
  "breaker_closed",
  "connection_paused",
  "route_paused",
  "quota_near",
  "quota_reached",
  "hold_expiring",
  "signatures_failing",
  "integrity",
  "store_restored",
  "dead_letters",
  "source_failing",
  "backlog",
];

/** The kind of source, and the settings of each kind that has no URL. */
export function SourceFields({ route }: { route: string }) {
  const { draft, saved, change } = useEditing();
  const kind = sourceOf(draft, route);
  const at = (...keys: string[]) => sourcePath(route, kind, ...keys);
  return (
    <>
      <Select
        label="Events come from"
        value={kind}
        options={Object.entries(SOURCES).map(([key, name]) => [key, isAws(key) ? `${name} (on AWS)` : name])}
        onChange={(next) => change(switchSource(draft, saved, route, next as Api["SourceKind"]))}
      />
      {kind === "schedule" && (
        <div className="pair">
          <TextSetting path={at("cron")} className="mono" label="Cron" required hint="Minute hour day month weekday" />
          <TextSetting path={at("time_zone")} label="Time zone" placeholder="UTC" hint="Such as Europe/Berlin" />
        </div>
      )}
      {kind === "manual" && (
        <p className="muted">
          It fires only with Run, or with <code>hookweir run</code>.
        </p>
      )}
      {kind === "system" && (
        <ChoicesSetting keep path={at()} label="Kinds of event" options={SYSTEM_EVENTS} name={sentence} />
      )}
      {kind === "telegram" && (
        <>
          <SecretSetting path={at("token")} label="Bot token" required />
          <TextSetting path={at("api_url")} label="Bot API server" placeholder="Telegram’s own" />
        </>
      )}
      {kind === "eventbridge" && (
        <TextSetting keep path={at()} as="list" label="Event sources" required placeholder="aws.s3, my.app, or *" />
      )}
      {(kind === "sqs" || kind === "dynamodb") && (
        <TextSetting keep path={at()} label={kind === "sqs" ? "Queue ARN" : "Table ARN"} required />
      )}
    </>
  );
}
