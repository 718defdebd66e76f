// Turns a draft and a preview into three columns of nodes. Nothing about the picture is saved.

import type { Api } from "../api/client";
import { isRecord, showValue, toJson, type Draft, type Path } from "../config/draft";
import {
  branchNames,
  branchPath,
  leadsNowhere,
  targets,
  destinationPath,
  type Target,
  type Use,
} from "../config/route";
import { sourceOf, sourcePath } from "../config/source";
import { brand, plural, SOURCES, words } from "../lib/format";

/** Whether the sample passes here. Undefined without a sample. */
type Lit = boolean | undefined;

export interface Box {
  id: string;
  type: "source" | "filter" | "destination";
  x: number;
  y: number;
  width: number;
  height: number;
  title: string;
  note: string;
  kind?: string;
  lit: Lit;
  warning?: string;
  rows: { subject: string; test: string; holds: Lit; isReply?: boolean }[];
}

export interface Wire {
  id: string;
  source: string;
  target: string;
  lit: Lit;
  use?: Use;
}

const [HEAD_PX, ROW_PX, GAP_PX, MOST_ROWS] = [54, 40, 24, 6];
const COLUMNS = { source: { x: 0, width: 170 }, filter: { x: 226, width: 264 }, destination: { x: 560, width: 204 } };

export const filterId = (branch: number) => `filter:${branch}`;
export const branchOf = (id?: string) => (id?.startsWith("filter:") ? Number(id.slice(7)) : undefined);

const SIGNS: Record<string, string> = {
  equals: "is",
  not_equals: "is not",
  in_list: "is one of",
  not_in_list: "is none of",
  regex: "matches",
  not_regex: "does not match",
  not_exists: "does not exist",
  not_contains: "does not contain",
};
export const opName = (op: string) => SIGNS[op] ?? words(op);

export const groupOf = (draft: Draft, path: Path) =>
  ["all", "any", "not"].find((key) => draft.get([...path, key]) !== undefined);

function summary(draft: Draft, path: Path) {
  const group = groupOf(draft, path);
  if (group)
    return {
      subject: `${group === "not" ? "not all" : group} of`,
      test: plural(draft.list([...path, group]).length, "condition"),
    };
  const value = draft.get([...path, "value"]);
  return {
    subject: draft.string([...path, "path"]) || "…",
    test: `${opName(draft.string([...path, "op"]))} ${value === undefined ? "" : toJson(value)}`,
  };
}

export function planned(draft: Draft, route: string, { branch, index }: Use, preview?: Api["Explanation"]) {
  const name = branchNames(draft, route)[branch];
  return [...(preview?.failures ?? []), ...(preview?.deliveries ?? [])].find(
    (one) => one.branch === name && one.destination_index === index,
  );
}

function replyRow(draft: Draft, respond: Path) {
  if (draft.get([...respond, "pass_on"]) === true)
    return { subject: "Replies", test: "with the first destination’s reply" };
  return {
    subject: `Replies ${draft.string([...respond, "status"]) || 200}`,
    test: showValue(draft.get([...respond, "body"])).slice(0, 100) || "with no body",
  };
}

function filters(draft: Draft, route: string, preview?: Api["Explanation"]): Box[] {
  let y = 0;
  return branchNames(draft, route).map((title, branch) => {
    const at = (...steps: Path) => [...branchPath(route, branch), ...steps];
    const trace = preview?.branches[branch];
    const all = draft.list(at("when"));
    const rows: Box["rows"] = all
      .slice(0, MOST_ROWS)
      .map((_, index) => ({ ...summary(draft, at("when", index)), holds: trace?.conditions[index]?.matched }));
    if (draft.get(at("respond")))
      rows.push({
        ...replyRow(draft, at("respond")),
        isReply: true,
        holds: preview && preview.reply?.branch === title,
      });
    const scope = [
      ...draft.list(at("endpoint")).map(showValue),
      ...draft.list(at("handles")).map((miss) => `if ${words(showValue(miss))}`),
    ];
    const rule =
      all.length > 1
        ? `${draft.string(at("match")) === "any" ? "Any" : "All"} of ${all.length} conditions`
        : all.length
          ? "When"
          : "Every event";
    const note =
      draft.get(at("enabled")) === false
        ? "Switched off"
        : draft.get(at("fallback")) === true
          ? "If nothing else matched"
          : scope.length
            ? `${scope.join(", ")}${all.length > 1 ? ` · ${rule}` : ""}`
            : rule;
    const height = HEAD_PX + rows.length * ROW_PX + (rows.length ? 8 : 0);
    const warning = leadsNowhere(draft, route, branch) ? "Needs a destination" : undefined;
    y += height + GAP_PX;
    return {
      id: filterId(branch),
      type: "filter",
      ...COLUMNS.filter,
      y: y - height - GAP_PX,
      height,
      title,
      note,
      rows,
      warning,
      lit: trace?.matched,
    };
  });
}

const middle = (boxes: Box[]) => boxes.reduce((sum, { y, height }) => sum + y + height / 2, 0) / (boxes.length || 1);

/** Each destination sits level with the filters that feed it. Those that would overlap are spread around their common level. */
function spread(levels: number[], step: number) {
  const groups: { sum: number; size: number }[] = [];
  const top = ({ sum, size }: (typeof groups)[number]) => sum / size - ((size - 1) * step) / 2;
  for (const level of levels) {
    const group = { sum: level, size: 1 };
    for (let last = groups.at(-1); last && top(last) + last.size * step > top(group); last = groups.at(-1)) {
      group.sum += last.sum;
      group.size += last.size;
      groups.pop();
    }
    groups.push(group);
  }
  return groups.flatMap((group) => Array.from({ length: group.size }, (_, at) => top(group) + at * step));
}

function source(draft: Draft, route: string) {
  const kind = sourceOf(draft, route);
  const at = (...keys: string[]) => sourcePath(route, ...keys);
  if (kind === "webhook")
    return {
      kind,
      title: isRecord(draft.get(at("provider"))) ? "Custom" : brand(draft.string(at("provider")) || "generic"),
      note: "Verified",
      warning: draft.get(at("secrets")) === undefined ? "Unverified" : undefined,
    };
  const listed = draft.list(at(kind)).map(showValue);
  const resource = draft.string(at(kind)).split(/[:/]/).at(-1)!;
  const notes = {
    schedule: draft.string(at(kind, "cron")),
    manual: "On demand",
    system: listed.length === 1 ? words(listed[0]!) : plural(listed.length, "kind"),
    telegram: "Long polling",
    eventbridge: listed.join(", "),
    sqs: resource,
    dynamodb: resource,
  };
  return { kind, title: SOURCES[kind], note: notes[kind] };
}

export function graph(draft: Draft, route: string, preview?: Api["Explanation"]): { boxes: Box[]; wires: Wire[] } {
  const middleColumn = filters(draft, route, preview);
  const level = ({ uses }: Target) => middle(uses.map(({ branch }) => middleColumn[branch]!));
  const ends = targets(draft, route).sort((a, b) => level(a) - level(b));
  const levels = spread(ends.map(level), HEAD_PX + GAP_PX);
  const reached = ({ branch }: Use) => middleColumn[branch]!.lit;

  const destinations = ends.map(({ key, label, kind, uses }, at): Box => {
    const shaped = uses.some((use) =>
      [destinationPath(route, use), branchPath(route, use.branch)].some((path) => draft.get([...path, "transform"])),
    );
    const [part, ...others] = new Set(uses.map((use) => draft.string([...destinationPath(route, use), "body_path"])));
    return {
      id: key,
      type: "destination",
      ...COLUMNS.destination,
      y: levels[at]! - HEAD_PX / 2,
      height: HEAD_PX,
      title: label,
      kind,
      rows: [],
      note: `${brand(kind)}${part && !others.length ? ` · ${part}` : shaped ? " · transformed" : ""}`,
      warning: uses.some((use) => planned(draft, route, use, preview)?.error) ? "Its body cannot be made" : undefined,
      lit: preview && uses.some(reached),
    };
  });

  const start: Box = {
    id: "source",
    type: "source",
    ...COLUMNS.source,
    y: middle(middleColumn) - HEAD_PX / 2,
    height: HEAD_PX,
    rows: [],
    lit: preview && true,
    ...source(draft, route),
  };

  return {
    boxes: [start, ...middleColumn, ...destinations],
    wires: [
      ...middleColumn.map(({ id, lit }) => ({ id: `to ${id}`, source: "source", target: id, lit })),
      ...ends.flatMap(({ key, uses }) =>
        uses.map((use) => ({
          id: `${use.branch}.${use.index}`,
          source: filterId(use.branch),
          target: key,
          lit: reached(use),
          use,
        })),
      ),
    ],
  };
}
