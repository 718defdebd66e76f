import { LongValueSetting, TextSetting, useEditing } from "../config/Bound";
import type { Path } from "../config/draft";
import { Select } from "../ui/Fields";

/** With `nested`, a reply whose fields are all empty is removed. */
export function ReplyFields({ path, hint, nested }: { path: Path; hint?: string; nested?: boolean }) {
  const placeholder = nested ? "The usual" : undefined;
  return (
    <>
      <div className="pair">
        <TextSetting
          path={[...path, "status"]}
          nested={nested}
          as="number"
          label="Status"
          placeholder={placeholder ?? "200"}
        />
        <TextSetting path={[...path, "content_type"]} nested={nested} label="Content type" placeholder="JSON or text" />
      </div>
      <LongValueSetting
        optional
        path={[...path, "body"]}
        {...{ nested, placeholder, hint }}
        bare={false}
        label="Body"
      />
    </>
  );
}

/** A branch's `respond`. */
export function RespondForm({ path }: { path: Path }) {
  const { draft, change } = useEditing();
  const way = draft.get([...path, "pass_on"]) === true ? "pass_on" : draft.get(path) ? "written" : "";
  const choose = (next: string) =>
    change(
      draft.set(
        path,
        next ? { pass_on: next === "pass_on" || undefined, within: draft.get([...path, "within"]) } : undefined,
      ),
    );
  return (
    <>
      <Select
        label="Answer the caller"
        value={way}
        onChange={choose}
        options={[
          ["", "No"],
          ["written", "With a reply written here"],
          ["pass_on", "With the first destination’s reply"],
        ]}
      />
      {way === "written" && <ReplyFields path={path} hint="JSON or text, with {{path}} for a field." />}
      {way && <TextSetting path={[...path, "within"]} label="Hold the caller for at most" placeholder="Such as 10s" />}
    </>
  );
}
