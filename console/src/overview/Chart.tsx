import type { Api } from "../api/client";
import { count, utcDay } from "../lib/format";
import { href } from "../lib/router";

const SERIES = [
  ["delivered", "Delivered"],
  ["other", "Filtered or waiting"],
  ["failing", "Failing"],
  ["rejected", "Rejected"],
] as const;

/** A round number at or above `most` whose half is round too. */
function ceiling(most: number) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 10)));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map((step) => Math.round(step * unit)).find((top) => top >= most)!;
}

export default function Chart({ periods, hourly }: { periods: Api["Period"][]; hourly: boolean }) {
  const top = ceiling(Math.max(...periods.map(({ events, rejected }) => events + rejected)));
  const name = (start: string) => (hourly ? new Date(start).toTimeString().slice(0, 5) : utcDay(start));
  return (
    <div className="chart">
      <div className="axis" aria-hidden>
        {[top, top / 2, 0].map((tick) => (
          <span key={tick}>{count(tick)}</span>
        ))}
      </div>
      <div className="bars">
        {periods.map((period, at) => {
          const parts = { ...period, other: Math.max(0, period.events - period.delivered - period.failing) };
          const until = new Date(Date.parse(period.start) + (hourly ? 1 : 24) * 3_600_000).toISOString();
          return (
            <a
              key={period.start}
              className={at < periods.length / 2 ? "bar" : "bar late"}
              href={href(["events"], { since: period.start, until })}
              tabIndex={period.events + period.rejected ? 0 : -1}
              aria-label={`${name(period.start)}: ${SERIES.map(([key, label]) => `${parts[key]} ${label}`).join(", ")}`}
            >
              {SERIES.map(
                ([key]) =>
                  parts[key] > 0 && <i key={key} className={key} style={{ height: `${(parts[key] / top) * 100}%` }} />,
              )}
              {at % (hourly ? 4 : 5) === 1 && <small className="tick">{name(period.start)}</small>}
              <span className="tip">
                <b>{name(period.start)}</b>
                {SERIES.map(([key, label]) => (
                  <span key={key} className="row">
                    <i className={key} />
                    <span className="grow">{label}</span>
                    {count(parts[key])}
                  </span>
                ))}
              </span>
            </a>
          );
        })}
      </div>
      <div className="legend row wrap">
        {SERIES.map(([key, label]) => (
          <small key={key} className="row">
            <i className={key} />
            {label}
          </small>
        ))}
      </div>
    </div>
  );
}
