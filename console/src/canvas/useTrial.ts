import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, named, ok } from "../api/client";
import { SLOW_MS, useEvent } from "../api/queries";
import type { Draft } from "../config/draft";
import { previewable } from "../config/route";
import { useDebounced } from "../lib/hooks";
import { usePlace } from "../lib/router";
import { BLANK_REQUEST, requestOf } from "../routes/RequestFields";

export const PASTED = "pasted";

/** The request that the rules are tried on: a captured event, or pasted text. */
export function useSample(route: string) {
  const linked = usePlace().params.sample;
  const [picked, pick] = useState(linked);
  // An event that was run from this page links back to it.
  const [followed, follow] = useState(linked);
  if (linked !== followed) {
    follow(linked);
    if (linked) pick(linked);
  }
  const [pasted, paste] = useState(BLANK_REQUEST);
  const samples = useQuery({
    queryKey: ["samples", route],
    queryFn: () => ok(api.GET("/routes/{name}/samples", named(route))),
    refetchInterval: ({ state }) => (state.data?.samples.length ? 6 * SLOW_MS : SLOW_MS / 3),
  });
  const newest = samples.data?.samples[0]?.id;
  // The sample stays put while newer events arrive.
  if (!picked && newest) pick(newest);
  const id = picked === PASTED ? undefined : picked;
  const event = useEvent(id, false).data;
  return { samples, picked, pick, pasted, paste, id, event, body: id ? event?.body : pasted.body };
}

export type Sample = ReturnType<typeof useSample>;

/** What the server's engine does with the sample under the draft. The console never judges a rule itself. */
export function usePreview(route: string, current: Draft, sample: Sample) {
  const draft = useDebounced(current, 250);
  const pasted = useDebounced(sample.pasted, 250);
  const request = sample.id ? { event: sample.id } : requestOf(pasted);
  const enabled = !draft.error && Boolean(sample.id ?? (pasted.body || pasted.target));
  const preview = useQuery({
    queryKey: ["trial", "preview", route, draft.text, request],
    queryFn: ({ signal }) =>
      ok(
        api.POST("/preview", {
          body: { yaml: previewable(draft, route).text, options: { route, ...request } },
          signal,
        }),
      ),
    enabled,
    placeholderData: keepPreviousData,
    gcTime: 0,
    retry: false,
  });
  return { result: enabled ? preview.data : undefined, error: preview.error };
}
