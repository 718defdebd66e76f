import { ChoiceSetting, TextSetting, Typing, useEditing, LongValueSetting } from "../config/Bound";
import type { Path } from "../config/draft";
import { Pairs } from "../config/Pairs";
import { Select, TextArea } from "../ui/Fields";
import { Segments } from "../ui/Layout";
import { PATH_LIST } from "./SamplePanel";

const KEYS = { fields: ["base", "map", "static", "rename"], template: ["template", "content_type"] };

export function TransformForm({ path }: { path: Path }) {
  const { draft, change } = useEditing();
  const at = (key: string) => [...path, key];
  const mode = draft.get(at("template")) === undefined ? "fields" : "template";
  const setMode = (next: keyof typeof KEYS) => {
    if (next === mode) return;
    const cleared = KEYS[mode].reduce((rest, key) => rest.set(at(key), undefined), draft);
    change(next === "template" ? cleared.set(at("template"), '{\n  "text": "{{_event.type}}"\n}') : cleared);
  };
  const source = (path: Path, label: string) => (
    <Typing
      bare
      className="mono"
      label={label}
      list={PATH_LIST}
      value={draft.string(path)}
      onChange={(text) => change(draft.set(path, text), path)}
    />
  );
  return (
    <div className="stack tight">
      <Segments
        label="How the body is written"
        value={mode}
        options={{ fields: "Fields", template: "Template" }}
        onChange={setMode}
      />
      {mode === "template" ? (
        <>
          <TextArea
            label="Template"
            rows={9}
            value={draft.string(at("template"))}
            onChange={(text) => change(draft.set(at("template"), text), at("template"))}
            hint="Jinja. {{path}} inserts a field."
          />
          <TextSetting path={at("content_type")} label="Content type" placeholder="application/json" />
        </>
      ) : (
        <>
          <ChoiceSetting
            path={at("base")}
            label="Start from"
            options={[
              ["all", "The whole payload"],
              ["none", "Nothing"],
            ]}
          />
          <Pairs
            path={at("map")}
            title="Copy fields"
            noun="mapping"
            sign="←"
            fresh={["type", "_event.type"]}
            value={source}
          />
          <Pairs
            path={at("static")}
            title="Set values"
            noun="value"
            sign="="
            fresh={["text", "{{_event.type}}"]}
            value={(path, label) => <LongValueSetting path={path} label={label} />}
          />
          <Pairs path={at("rename")} title="Move fields" noun="move" sign="←" fresh={["new", "old"]} value={source} />
        </>
      )}
      <Pairs
        path={at("redact")}
        title="Redact"
        noun="redaction"
        sign="→"
        fresh={["**.email", "mask"]}
        value={(path, label) => (
          <Select
            bare
            label={label}
            value={draft.string(path)}
            options={[
              ["mask", "Mask"],
              ["remove", "Remove"],
            ]}
            onChange={(how) => change(draft.set(path, how))}
          />
        )}
      />
    </div>
  );
}
