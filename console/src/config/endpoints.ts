// A route's endpoints, each written either as `GET /orders` or as a map.

import type { Draft, Path, Value } from "./draft";
import { branchNames, branchPath, routePath } from "./route";

export const endpointsPath = (route: string): Path => [...routePath(route), "endpoints"];

function read(draft: Draft, row: Path) {
  const short = draft.string(row).trim().split(/\s+/);
  const field = (key: string) => draft.string([...row, key]);
  return {
    method: (field("method") || short.at(-2) || "ANY").toUpperCase(),
    path: field("path") || short.at(-1)!,
    given: field("name"),
  };
}

/** With the names that branches select on, derived as the server derives them. */
export function endpoints(draft: Draft, route: string) {
  const rows = draft.list(endpointsPath(route)).map((_, at) => read(draft, [...endpointsPath(route), at]));
  const taken = new Set(rows.map(({ given }) => given));
  return rows.map((row) => {
    if (row.given) return { ...row, name: row.given };
    const words = row.path === "/" ? ["root"] : (row.path.match(/[\p{Alphabetic}\p{N}]+/gu) ?? []);
    const derived = [...(row.method === "ANY" ? [] : [row.method]), ...words].join("_").toLowerCase();
    let name = derived;
    for (let n = 2; taken.has(name); n++) name = `${derived}_${n}`;
    taken.add(name);
    return { ...row, name };
  });
}

/** If this changes the endpoint's name, the branches that select it follow. */
export function editEndpoint(draft: Draft, route: string, index: number, key: string, value: Value | undefined) {
  const [row, before] = [[...endpointsPath(route), index], endpoints(draft, route)];
  const { method, path, name: from } = before[index]!;
  let next = draft.string(row) ? draft.set(row, { method, path, [key]: value }) : draft.set([...row, key], value);
  const after = endpoints(next, route);
  const to = after[index]!.name;
  // A name that other rows have too would change which requests the branch takes.
  if (after.some(({ name }) => name === from) || before.some(({ name }) => name === to)) return next;
  branchNames(draft, route).forEach((_, branch) => {
    const list = [...branchPath(route, branch), "endpoint"];
    const at = draft.list(list).indexOf(from);
    if (at >= 0) next = next.set([...list, at], to);
  });
  return next;
}
