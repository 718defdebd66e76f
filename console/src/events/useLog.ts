import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { Api } from "../api/client";
import { listEvents, LIVE_MS, SLOW_MS } from "../api/queries";

const FIRST_PAGE = 100;
const LATER_PAGES = 250;

/**
 * The newest page, polled. Reading further back holds a copy still and adds older pages to it, so rows never move
 * under the reader, and the cost of being live does not grow with the log.
 */
export function useLog(filter: Api["EventQuery"]) {
  const [held, setHeld] = useState<Api["EventPage"]>();
  const newest = useQuery({
    queryKey: ["log", filter],
    queryFn: ({ signal }) => listEvents({ ...filter, limit: FIRST_PAGE }, signal),
    enabled: !held,
    refetchInterval: filter.q ? SLOW_MS : LIVE_MS,
  });
  const older = useMutation({
    mutationFn: (cursor: string) => listEvents({ ...filter, limit: LATER_PAGES, cursor }),
    onSuccess: (page, cursor) =>
      setHeld((now) => (now?.next === cursor ? { ...page, data: now.data.concat(page.data) } : now)),
  });
  const page = held ?? newest.data;
  return {
    page,
    live: !held,
    loading: older.isPending,
    error: older.error ?? newest.error,
    hold: () => setHeld(page),
    resume: () => {
      older.reset();
      setHeld(undefined);
    },
    more: () => {
      if (!page?.next || older.isPending) return;
      setHeld(page);
      older.mutate(page.next);
    },
  };
}
