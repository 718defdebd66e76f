// What the canvas shows of a route, and the edits that it makes.

import { Draft, isRecord, readValue, type Path, type Value } from "./draft";

export const routePath = (route: string): Path => ["routes", route];
export const branchPath = (route: string, branch: number): Path => ["routes", route, "branches", branch];
export const destinationPath = (route: string, { branch, index }: Use): Path => [
  ...branchPath(route, branch),
  "to",
  index,
];

/** A place in a branch's `to`. */
export interface Use {
  branch: number;
  index: number;
}

/** A destination, with every branch that sends to it. */
export interface Target {
  key: string;
  label: string;
  kind: string;
  connection?: string;
  uses: Use[];
}

export const branchNames = (draft: Draft, route: string) =>
  draft
    .list([...routePath(route), "branches"])
    .map((_, at) => draft.string([...branchPath(route, at), "name"]) || `branch-${at + 1}`);

const longForm = (short: string): Value => (/[/:]/.test(short) ? { url: short } : { connection: short });

/** A URL's path may be its secret. */
const origin = (url: string) => /^\w+:\/\/(?:[^/@]*@)?([^/?#]*)/.exec(url)?.[1] ?? url;

export function describe(draft: Draft, path: Path): Omit<Target, "uses"> {
  const short = draft.string(path);
  const field = (...keys: string[]) => draft.string([...path, ...keys]);
  const url = /[/:]/.test(short) ? short : field("url") || field("url", "kept");
  if (field("route")) return { key: `route:${field("route")}`, label: field("route"), kind: "route" };
  const name = url ? "" : short || field("connection");
  if (!name) return { key: `url:${field("id") || url}`, label: origin(url) || "URL", kind: "http" };
  return {
    key: `connection:${name}`,
    label: name,
    connection: name,
    kind: draft.string(["connections", name, "kind"]) || "http",
  };
}

export function targets(draft: Draft, route: string): Target[] {
  const found = new Map<string, Target>();
  branchNames(draft, route).forEach((_, branch) =>
    draft.list([...branchPath(route, branch), "to"]).forEach((_, index) => {
      const target = describe(draft, destinationPath(route, { branch, index }));
      found.set(target.key, { ...target, uses: [...(found.get(target.key)?.uses ?? []), { branch, index }] });
    }),
  );
  return [...found.values()];
}

/** A name or a URL becomes the long form, which can hold a transform. */
export const expand = (draft: Draft, path: Path) =>
  draft.string(path) ? draft.set(path, longForm(draft.string(path))) : draft;

export function freeName(wanted: string, taken: string[]) {
  let name = wanted;
  for (let n = 2; taken.includes(name); n++) name = `${wanted}-${n}`;
  return name;
}

export const addBranch = (draft: Draft, route: string, name = "new-rule") =>
  draft.push([...routePath(route), "branches"], { name: freeName(name, branchNames(draft, route)), to: [] });

export const addCondition = (draft: Draft, route: string, branch: number, path: string, json: string) =>
  draft.push(
    [...branchPath(route, branch), "when"],
    json === "null" || !json
      ? { path, op: json ? "not_exists" : "exists" }
      : { path, op: "equals", value: readValue(json) },
  );

/** Makes another branch send to a destination too, without the first one's transform or `body_path`. */
export function connect(draft: Draft, route: string, branch: number, target: Target) {
  if (target.uses.some((use) => use.branch === branch)) return draft;
  const existing = draft.get(destinationPath(route, target.uses[0]!)) ?? null;
  return draft.push(
    [...branchPath(route, branch), "to"],
    target.connection ?? (isRecord(existing) ? { ...existing, transform: undefined, body_path: undefined } : existing),
  );
}

export const disconnect = (draft: Draft, route: string, uses: Use[]) =>
  uses.reduceRight((next, use) => next.set(destinationPath(route, use), undefined), draft);

/** Gives a destination a transform of its own. It starts as its branch's, so that nothing changes yet. */
export function ownTransform(draft: Draft, route: string, use: Use, fresh: Value) {
  const path = destinationPath(route, use);
  if (draft.get([...path, "transform"]) !== undefined) return draft;
  const inherited = draft.get([...branchPath(route, use.branch), "transform"]);
  // The branch's `redact` applies anyway.
  const shape = isRecord(inherited) &&
    Object.keys(inherited).some((key) => key !== "redact") && { ...inherited, redact: undefined };
  return expand(draft, path).set([...path, "transform"], shape || fresh);
}

/** Puts a payload's field into what a transform produces, in whichever way the transform is written. */
export function addMapping(draft: Draft, transform: Path, path: string, chat: boolean) {
  const placeholder = `{{${path}}}`;
  const text =
    draft.get([...transform, "template"]) !== undefined
      ? [...transform, "template"]
      : chat && [...transform, "static", "text"];
  if (text) return draft.set(text, `${draft.string(text)} ${placeholder}`.trimStart());
  const name = path.match(/[\p{L}_][\p{L}\p{N}_-]*/gu)?.at(-1) ?? "value";
  return draft.set([...transform, "map", freeName(name, draft.keys([...transform, "map"]))], path);
}

/** A branch that writes its own reply needs no destination. */
export function leadsNowhere(draft: Draft, route: string, branch: number) {
  const at = (...keys: string[]) => [...branchPath(route, branch), ...keys];
  return !draft.list(at("to")).length && (!draft.get(at("respond")) || draft.get(at("respond", "pass_on")) === true);
}

/** A branch that leads nowhere yet is not valid. A stand-in lets the engine judge its conditions; a preview sends nothing. */
export const previewable = (draft: Draft, route: string) =>
  branchNames(draft, route).reduce((next, _, branch) => {
    const to = [...branchPath(route, branch), "to"];
    return leadsNowhere(next, route, branch) ? next.set(to, ["https://unconnected.invalid/"]) : next;
  }, draft);

/** The route keeps its id and URL, and the routes that feed it follow. */
export function renameRoute(config: Draft, from: string, to: string) {
  let next = config.rename(routePath(from), to).set([...routePath(to), "renamed_from"], from);
  for (const route of next.keys(["routes"])) {
    const feeding = targets(next, route).find(({ key }) => key === `route:${from}`);
    for (const use of feeding?.uses ?? []) next = next.set([...destinationPath(route, use), "route"], to);
  }
  return next;
}
