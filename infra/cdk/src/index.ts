export type { Branch, Config, Connection, Route } from "./generated/config";
export { Hookweir } from "./hookweir";
export type { HookweirProps } from "./props";
export { ConfigSecret } from "./secret";
