import { Radio } from "lucide-react";
import { useMemo, useState } from "react";
import type { Api } from "../api/client";
import { Call } from "../events/Call";
import { moment } from "../lib/format";
import { isJson, joinPath, leaves, type Leaf } from "../lib/json";
import { RequestFields } from "../routes/RequestFields";
import { Input, Select } from "../ui/Fields";
import { Empty, Failure } from "../ui/States";
import { PASTED, type Sample } from "./useTrial";

export const PATH_LIST = "sample-paths";
const [MOST_READ, MOST_SHOWN] = [5000, 200];

interface Props {
  sample: Sample;
  preview?: Api["Explanation"];
  /** What a click on a field does now. */
  hint: string;
  onPick?: (field: Leaf) => void;
}

export function SamplePanel({
  sample: { samples, picked, pick, pasted, paste, event, body },
  preview,
  hint,
  onPick,
}: Props) {
  const [search, setSearch] = useState("");
  const known = samples.data?.fields;
  const fields = useMemo(() => {
    // Forms and XML are decoded by the server, which lists their fields.
    const decoded = () =>
      event ? (known ?? []).flatMap(({ path, examples: [json] }) => (json ? [{ path, json }] : [])) : [];
    const headers = Object.entries(event?.headers ?? {}).map(([name, value]) => ({
      path: joinPath("_request.headers", name),
      json: JSON.stringify(value),
    }));
    return [...(body && isJson(body) ? leaves(body, MOST_READ) : decoded()), ...headers];
  }, [body, event, known]);
  const found = fields.filter(({ path, json }) =>
    `${path} ${json.slice(0, 200)}`.toLowerCase().includes(search.toLowerCase()),
  );
  const captured =
    samples.data?.samples.map(
      ({ id, type, received_at }) => [id, `${type ?? "Event"} · ${moment(received_at)}`] as const,
    ) ?? [];
  return (
    <section className="sample" aria-label="Sample">
      <div className="stack tight">
        <Select
          label="Sample event"
          value={picked ?? ""}
          onChange={pick}
          options={[...(picked ? [] : [["", "None yet"] as const]), ...captured, [PASTED, "Paste a payload…"]]}
        />
        {picked === PASTED && (
          <RequestFields label="Pasted payload" placeholder='{"type": "order.paid"}' value={pasted} onChange={paste} />
        )}
        {preview && <Call call={preview} />}
        {fields.length > 0 && (
          <Input
            bare
            label="Find a field"
            type="search"
            placeholder="Find a field"
            value={search}
            onChange={setSearch}
            hint={onPick && <span className="block clip">{hint}</span>}
          />
        )}
        <Failure error={samples.error} />
      </div>
      {!picked && samples.data && (
        <Empty icon={Radio} title={samples.data.learning ? "Waiting for an event" : "Samples are switched off"}>
          Its fields appear here. You can also run the route, or paste a payload.
        </Empty>
      )}
      <ul className="fields">
        {found.slice(0, MOST_SHOWN).map((field, at) => (
          <li key={at}>
            <button type="button" title={field.path} onClick={() => onPick?.(field)}>
              <span className="block clip">{field.path}</span>{" "}
              <span className={`block clip ${field.json.startsWith('"') ? "string" : "number"}`}>
                {field.json.slice(0, 80)}
              </span>
            </button>
          </li>
        ))}
        {found.length > MOST_SHOWN && (
          <li>
            <small>Search to see the rest.</small>
          </li>
        )}
      </ul>
      <datalist id={PATH_LIST}>
        {[...new Set([...(known ?? []), ...fields].map(({ path }) => path))].slice(0, 500).map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
    </section>
  );
}
