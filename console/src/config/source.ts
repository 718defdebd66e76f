// Where a route's events come from.

import type { Api } from "../api/client";
import { SOURCES } from "../lib/format";
import type { Draft, Path, Value } from "./draft";
import { routePath } from "./route";

type Kind = Api["SourceKind"];

export const sourcePath = (route: string, ...keys: string[]): Path => [...routePath(route), "source", ...keys];

export const sourceOf = (draft: Draft, route: string) =>
  (Object.keys(SOURCES) as Kind[]).find((kind) => (draft.get(sourcePath(route, kind)) ?? false) !== false) ?? "webhook";

const FRESH: Record<Kind, Value | undefined> = {
  webhook: undefined,
  schedule: { cron: "0 9 * * *" },
  manual: true,
  system: ["delivery_failed"],
  telegram: {},
  eventbridge: [],
  sqs: "",
  dynamodb: "",
};

/** Going back to the saved kind brings back its settings, which may hold a secret. */
export function switchSource(draft: Draft, saved: Draft, route: string, kind: Kind) {
  const path = sourcePath(route, kind);
  return draft.set(sourcePath(route, sourceOf(draft, route)), undefined).set(path, saved.get(path) ?? FRESH[kind]);
}

/** The route's settings that the server refuses for a source without a URL. */
export const urlSettings = (draft: Draft, route: string) =>
  [
    ...["secrets", "allow_ips"].map((key) => sourcePath(route, key)),
    ...["endpoints", "reply", "cors", "form", "openapi"].map((key) => [...routePath(route), key]),
  ].filter((path) => draft.get(path) !== undefined);
