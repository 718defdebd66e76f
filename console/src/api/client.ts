import createClient from "openapi-fetch";
import type { components, paths } from "./schema";
import { session, signOut } from "./session";

export type Api = components["schemas"];

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly problems: Api["Problem"][] = [],
  ) {
    super(message);
  }
}

/** Relative to the page, which may sit under a gateway's stage. */
export const ownUrl = (path: string) => new URL(path, document.baseURI).href;

export const api = createClient<paths>({ baseUrl: ownUrl("api/v1") });

api.use({
  onRequest({ request }) {
    const current = session.get();
    if (current) request.headers.set("authorization", `Bearer ${current.token}`);
    if (current?.account) request.headers.set("hookweir-account", current.account);
  },
  onResponse({ response }) {
    if (response.status === 401 && session.get()) signOut();
  },
  onError: ({ error }) =>
    error instanceof TypeError ? new ApiError(0, "Hookweir cannot be reached. Check that it is running.") : undefined,
});

/** The answer's data, or an `ApiError`. */
export async function ok<T>(call: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await call;
  if (response.ok) return data as T;
  const detail = (error as Partial<Api["ErrorBody"]> | undefined)?.error;
  throw new ApiError(response.status, detail?.message ?? `The server answered ${response.status}.`, detail?.problems);
}

export const named = (name: string) => ({ params: { path: { name } } });
export const byId = (id: string) => ({ params: { path: { id } } });
