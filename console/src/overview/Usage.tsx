import { useQuery } from "@tanstack/react-query";
import { api, ok, type Api } from "../api/client";
import { SLOW_MS } from "../api/queries";
import { count, percent, plural, utcDay } from "../lib/format";
import { Card, Meter } from "../ui/Layout";
import { Loaded, Notice } from "../ui/States";

const WARN_AT = 0.8;

function Amounts({ used, quota, resets_at, held, unpaid }: Api["Usage"]) {
  const share = quota == null ? 0 : quota && used < quota ? used / quota : 1;
  return (
    <>
      <p>
        <strong className="figure">{count(used)}</strong>{" "}
        <span className="muted">{quota == null ? "events, with no quota" : `of ${plural(quota, "event")}`}</span>
      </p>
      {quota != null && (
        <Meter label="Quota used" share={share} tone={share >= 1 ? "bad" : share >= WARN_AT ? "warn" : "info"} />
      )}
      <small>
        Resets on {utcDay(resets_at)} (UTC){held > 0 && ` · ${plural(held, "event")} held`}
      </small>
      {unpaid && <Notice tone="bad">This account is marked unpaid. New events are stored and held.</Notice>}
      {share >= 1 && (
        <Notice tone="bad">The quota is used up. New events are held until it resets or the plan grows.</Notice>
      )}
      {share >= WARN_AT && share < 1 && (
        <Notice tone="warn">{percent(share)} used. Past the quota, events are held, not lost.</Notice>
      )}
    </>
  );
}

export function Usage() {
  const usage = useQuery({ queryKey: ["usage"], queryFn: () => ok(api.GET("/usage")), refetchInterval: SLOW_MS });
  return (
    <Card title="Usage this month" actions={usage.data?.plan && <span className="badge idle">{usage.data.plan}</span>}>
      <Loaded query={usage}>{(data) => <Amounts {...data} />}</Loaded>
    </Card>
  );
}
