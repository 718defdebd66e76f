import { api, ok } from "../api/client";
import { Draft } from "./draft";

export async function loadConfig() {
  const { version, yaml } = await ok(api.GET("/config"));
  return { version, draft: new Draft(yaml) };
}

export const putConfig = (draft: Draft, base_version: number, options: { prune?: boolean; dry_run?: boolean } = {}) =>
  ok(api.PUT("/config", { body: { yaml: draft.text, options: { base_version, ...options } } }));

/** Makes one change to the config as it is now. */
export async function changeConfig(change: (config: Draft) => Draft) {
  const { version, draft } = await loadConfig();
  return putConfig(change(draft), version, { prune: true });
}

export function mustBeFree(config: Draft, section: "routes" | "connections", name: string) {
  if (config.get([section, name]) !== undefined) throw new Error(`The name \`${name}\` is taken. Choose another.`);
}
