// The server serves one page, so the place lives in the URL's fragment: `#/events?status=failed`.

import { createStore } from "./store";

type Params = Record<string, string | null | undefined>;

function read() {
  const url = new URL(location.hash.replace(/^#\/*/, "/"), "http://console.invalid");
  const decode = (part: string) => {
    try {
      return decodeURIComponent(part);
    } catch {
      return part;
    }
  };
  return { path: url.pathname.split("/").filter(Boolean).map(decode), params: Object.fromEntries(url.searchParams) };
}

const place = createStore(read());
addEventListener("hashchange", () => place.set(read()));
export const usePlace = place.useValue;

export function href(path: string[], params: Params = {}) {
  const filled = Object.entries(params).filter((pair): pair is [string, string] => Boolean(pair[1]));
  const query = new URLSearchParams(filled).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${query && "?"}${query}`;
}

/** This page, with some parameters changed. */
export const here = (params: Params) => href(place.get().path, { ...place.get().params, ...params });

export function go(to: string) {
  location.hash = to;
  place.set(read());
}
