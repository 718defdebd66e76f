// What several pages read. There is no push channel, so live data is polled, and only while the tab is visible.

import { QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import { toast } from "../ui/Toasts";
import { api, ApiError, byId, named, ok, type Api } from "./client";
import { session } from "./session";

export const LIVE_MS = 2000;
export const SLOW_MS = 10_000;

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // A server on this machine is reachable without a network.
      networkMode: "always",
      retry: (failures, error) =>
        failures < 1 && !(error instanceof ApiError && error.status >= 400 && error.status < 500),
    },
    mutations: { networkMode: "always", gcTime: 0 },
  },
});
session.subscribe(() => queryClient.clear());

export const useMe = () => useQuery({ queryKey: ["me"], queryFn: () => ok(api.GET("/me")), staleTime: Infinity });
export const useCanWrite = () => (useMe().data?.access ?? "read_only") !== "read_only";
export const useIsAdmin = () => useMe().data?.access === "admin";

export const useRoutes = (deleted = false) =>
  useQuery({
    queryKey: ["routes", deleted],
    queryFn: async () =>
      (await ok(api.GET("/routes", { params: { query: { deleted } } }))).data
        .filter((route) => (route.status === "deleted") === deleted)
        .sort((a, b) => a.name.localeCompare(b.name)),
    refetchInterval: SLOW_MS,
  });

export const useRoute = (name: string) =>
  useQuery({
    queryKey: ["route", name],
    queryFn: () => ok(api.GET("/routes/{name}", named(name))),
    refetchInterval: SLOW_MS,
  });

export const useConnections = () =>
  useQuery({
    queryKey: ["connections"],
    queryFn: async () => (await ok(api.GET("/connections"))).data,
    refetchInterval: SLOW_MS / 2,
  });

export const useProviders = () =>
  useQuery({
    queryKey: ["providers"],
    queryFn: async () => (await ok(api.GET("/providers"))).data,
    staleTime: Infinity,
  });

export const useStats = () =>
  useQuery({ queryKey: ["stats"], queryFn: () => ok(api.GET("/stats")), refetchInterval: SLOW_MS });

export const useConfig = () => useQuery({ queryKey: ["config"], queryFn: () => ok(api.GET("/config")) });

export const listEvents = (query: Api["EventQuery"] & { limit: number; cursor?: string }, signal?: AbortSignal) => {
  const filled = Object.fromEntries(Object.entries(query).filter(([, value]) => value));
  return ok(api.GET("/events", { params: { query: filled }, signal }));
};

export const useLatestEvents = (limit: number, route?: string) =>
  useQuery({
    queryKey: ["latest", limit, route],
    queryFn: () => listEvents({ limit, route }),
    refetchInterval: LIVE_MS,
  });

const OPEN: Api["Status"][] = ["queued", "retrying", "held", "paused", "quota_hold", "unpaid_hold"];

export const useEvent = (id: string | undefined, live = true) =>
  useQuery({
    queryKey: ["event", id],
    queryFn: () => ok(api.GET("/events/{id}", byId(id!))),
    enabled: Boolean(id),
    gcTime: SLOW_MS,
    refetchOnWindowFocus: false,
    // An event that has just been accepted may have no row yet.
    retry: 3,
    retryDelay: 700,
    refetchInterval: ({ state: { data } }) =>
      live && data && OPEN.includes(data.status) && (data.size > 256_000 ? 3 * SLOW_MS : LIVE_MS),
  });

interface ActionOptions<Result, Input> {
  done?: (result: Result, input: Input) => void;
  /** Announced when it succeeds. */
  say?: string;
  /** The caller shows the error itself. */
  inline?: boolean;
}

/** A change on the server, after which everything on screen is read again. */
export function useAction<Result, Input = void>(
  run: (input: Input) => Promise<Result>,
  { done, say, inline }: ActionOptions<Result, Input> = {},
) {
  return useMutation({
    mutationFn: run,
    onSuccess: async (result, input) => {
      await queryClient.invalidateQueries({
        predicate: ({ queryKey }) => !["me", "providers", "trial"].includes(queryKey[0] as string),
      });
      if (say) toast(say);
      done?.(result, input);
    },
    onError: (error) => inline || toast(error.message, "bad"),
  });
}
