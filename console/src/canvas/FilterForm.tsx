import { Plus, X } from "lucide-react";
import type { Api } from "../api/client";
import { ChoiceSetting, ChoicesSetting, FlagSetting, TextSetting, useEditing, ValueSetting } from "../config/Bound";
import { asList, type Path } from "../config/draft";
import { endpoints } from "../config/endpoints";
import { branchPath } from "../config/route";
import { Found, Verdict } from "../events/Trace";
import { MISSES } from "../lib/format";
import { Button } from "../ui/Button";
import { Select } from "../ui/Fields";
import { Message } from "../ui/States";
import { groupOf, opName } from "./graph";
import { RespondForm } from "./ReplyForm";
import { PATH_LIST } from "./SamplePanel";
import { TransformForm } from "./TransformForm";

const TESTS = [
  "equals",
  "contains",
  "exists",
  "greater_than",
  "less_than",
  "greater_or_equal",
  "less_or_equal",
  "in_list",
  "starts_with",
  "ends_with",
  "regex",
];
const OPS = [...TESTS, ...TESTS.map((test) => `not_${test}`)].map((op) => [op, opName(op)] as const);
const BLANK = { path: "type", op: "equals", value: "" };

function Comparison({ path, trace }: { path: Path; trace?: Api["ConditionTrace"] }) {
  const { draft, change } = useEditing();
  const [op, value] = [draft.string([...path, "op"]), draft.get([...path, "value"])];
  const setOp = (next: string) => {
    const single = op.endsWith("in_list") ? asList(value)[0] : value;
    const fitted = next.endsWith("exists") ? undefined : next.endsWith("in_list") ? asList(value) : (single ?? "");
    change(draft.set([...path, "op"], next).set([...path, "value"], fitted));
  };
  return (
    <>
      <TextSetting bare className="mono" path={[...path, "path"]} label="Path" list={PATH_LIST} />
      <div className="pair">
        <Select bare label="Operator" value={op} options={OPS} onChange={setOp} />
        {!op.endsWith("exists") && <ValueSetting bare path={[...path, "value"]} label="Value" />}
      </div>
      {trace && <Found trace={trace} />}
    </>
  );
}

function Conditions({ path, traces }: { path: Path; traces?: Api["ConditionTrace"][] }) {
  const { draft, change } = useEditing();
  const all = draft.list(path);
  return (
    <div className="stack tight">
      {all.map((_, at) => {
        const group = groupOf(draft, [...path, at]);
        return (
          <div key={`${at} of ${all.length}`} className="condition" role="group" aria-label={`Condition ${at + 1}`}>
            <Verdict matched={traces?.[at]?.matched} />
            <div className="stack tight">
              {group ? (
                <>
                  <Select
                    bare
                    label="Kind of group"
                    value={group}
                    options={[
                      ["any", "Any of"],
                      ["all", "All of"],
                      ["not", "Not all of"],
                    ]}
                    onChange={(next) => change(draft.rename([...path, at, group], next))}
                  />
                  <Conditions path={[...path, at, group]} traces={traces?.[at]?.conditions} />
                </>
              ) : (
                <Comparison path={[...path, at]} trace={traces?.[at]} />
              )}
            </div>
            <Button
              look="quiet"
              icon={X}
              label="Remove the condition"
              onClick={() =>
                change(draft.set(all.length === 1 && path.at(-1) === "when" ? path : [...path, at], undefined))
              }
            />
          </div>
        );
      })}
      <div className="row wrap">
        <Button icon={Plus} onClick={() => change(draft.push(path, BLANK))}>
          Condition
        </Button>
        <Button look="quiet" icon={Plus} onClick={() => change(draft.push(path, { any: [BLANK] }))}>
          Group
        </Button>
      </div>
    </div>
  );
}

export function FilterForm({ route, branch, trace }: { route: string; branch: number; trace?: Api["BranchTrace"] }) {
  const { draft } = useEditing();
  const at = (key: string) => [...branchPath(route, branch), key];
  const names = endpoints(draft, route).map(({ name }) => name);
  return (
    <>
      <div className="pair">
        <TextSetting path={at("name")} label="Name" placeholder={`branch-${branch + 1}`} />
        <ChoiceSetting
          path={at("match")}
          label="Matches when"
          options={[
            ["all", "All conditions hold"],
            ["any", "Any condition holds"],
          ]}
        />
      </div>
      {names.length + draft.list(at("endpoint")).length > 0 && (
        <ChoicesSetting path={at("endpoint")} label="Only these endpoints" options={names} />
      )}
      {draft.list(at("when")).length === 0 && (
        <p className="muted">With no conditions, every event passes. Click a field of the sample to add one.</p>
      )}
      <Conditions path={at("when")} traces={trace?.conditions} />
      {trace?.skipped && (
        <small>
          <Message text={trace.skipped} />
        </small>
      )}
      <div>
        <FlagSetting path={at("enabled")} usual label="Switched on" />
        <FlagSetting path={at("fallback")} label="Only when no other branch matches" />
      </div>
      <RespondForm path={at("respond")} />
      <details>
        <summary>Handle requests that would be refused{draft.get(at("handles")) !== undefined && " (set)"}</summary>
        <ChoicesSetting
          path={at("handles")}
          label="Take only these"
          options={Object.keys(MISSES)}
          name={(miss) => MISSES[miss as Api["Miss"]] ?? miss}
        />
      </details>
      <details>
        <summary>Transform for all its destinations{draft.get(at("transform")) !== undefined && " (set)"}</summary>
        <TransformForm path={at("transform")} />
      </details>
    </>
  );
}
