import { Search } from "lucide-react";
import { useState } from "react";
import type { Api } from "../api/client";
import { useConnections, useRoutes } from "../api/queries";
import { moment, sentence } from "../lib/format";
import { go, here } from "../lib/router";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Input, Select } from "../ui/Fields";

export const FILTERS = ["q", "route", "status", "destination", "type", "since", "until"] as const;

const STATUSES: Api["Status"][] = [
  "delivered",
  "retrying",
  "failed",
  "rejected",
  "held",
  "queued",
  "filtered",
  "paused",
  "duplicate",
  "coalesced",
  "split",
  "quota_hold",
  "unpaid_hold",
  "discarded",
  "expired",
];

const isTime = (time?: string | null): time is string => !Number.isNaN(Date.parse(time ?? ""));

function localInput(time?: string | null) {
  if (!isTime(time)) return "";
  return new Date(Date.parse(time) - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function Range({ filter, onClose }: { filter: Api["EventQuery"]; onClose: () => void }) {
  const [since, setSince] = useState(localInput(filter.since));
  const [until, setUntil] = useState(localInput(filter.until));
  const iso = (local: string) => local && new Date(local).toISOString();
  return (
    <FormDialog
      title="Time range"
      submit="Apply"
      onClose={onClose}
      onSubmit={() => {
        go(here({ since: iso(since), until: iso(until) }));
        onClose();
      }}
    >
      <div className="pair">
        <Input label="From" type="datetime-local" value={since} onChange={setSince} />
        <Input label="Until" type="datetime-local" value={until} onChange={setUntil} />
      </div>
    </FormDialog>
  );
}

function TimeFilter({ filter }: { filter: Api["EventQuery"] }) {
  const [asking, setAsking] = useState(false);
  const ends = [
    isTime(filter.since) && `From ${moment(filter.since)}`,
    isTime(filter.until) && `until ${moment(filter.until)}`,
  ];
  const choose = (hours: string) => {
    if (hours === "custom") return setAsking(true);
    go(here({ since: hours && new Date(Date.now() - Number(hours) * 3_600_000).toISOString(), until: null }));
  };
  return (
    <>
      <Select
        bare
        label="Time"
        value={ends.filter(Boolean).join(" ")}
        onChange={choose}
        options={[
          ["", "Any time"],
          ["1", "Last hour"],
          ["24", "Last 24 hours"],
          ["168", "Last 7 days"],
          ["custom", "Choose a range…"],
        ]}
      />
      {asking && <Range filter={filter} onClose={() => setAsking(false)} />}
    </>
  );
}

function SearchBox({ applied }: { applied: string }) {
  const [typed, setTyped] = useState({ applied, text: applied });
  const text = typed.applied === applied ? typed.text : applied;
  if (typed.applied !== applied) setTyped({ applied, text });
  return (
    <form
      role="search"
      className="search"
      onSubmit={(event) => {
        event.preventDefault();
        go(here({ q: text.trim() }));
      }}
    >
      <Search />
      <Input
        bare
        label="Search payloads"
        type="search"
        placeholder="Search payloads: any value, or path=value"
        value={text}
        onChange={(text) => {
          setTyped({ applied, text });
          if (!text) go(here({ q: null }));
        }}
      />
    </form>
  );
}

export function Filters({ filter }: { filter: Api["EventQuery"] }) {
  const [routes, connections] = [useRoutes().data ?? [], useConnections().data ?? []];
  const bound = (key: "route" | "status" | "destination") => ({
    bare: true,
    value: filter[key] ?? "",
    onChange: (value: string) => go(here({ [key]: value })),
  });
  return (
    <div className="filters">
      <SearchBox applied={filter.q ?? ""} />
      <Select
        label="Route"
        {...bound("route")}
        options={[["", "All routes"], ...routes.map(({ name }) => [name, name] as const)]}
      />
      <Select
        label="Status"
        {...bound("status")}
        options={[["", "Any status"], ...STATUSES.map((status) => [status, sentence(status)] as const)]}
      />
      <Select
        label="Destination"
        {...bound("destination")}
        options={[["", "Any destination"], ...connections.map(({ id, name }) => [id, name] as const)]}
      />
      <TimeFilter filter={filter} />
      {filter.type && <span className="badge info mono">{filter.type}</span>}
      {Object.keys(filter).length > 0 && (
        <Button look="quiet" onClick={() => go("#/events")}>
          Clear
        </Button>
      )}
    </div>
  );
}
