// The whole view is in the URL's fragment, as #/timeline?result=gpuwhy-001&start=0&end=1000.
import { useEffect, useState } from "preact/hooks";
import type { Query } from "./api";

export interface Route {
  view: string;
  params: URLSearchParams;
}

function current(): Route {
  const [view = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { view, params: new URLSearchParams(query.join("?")) };
}

const left = new Map<string, string>();
const keyOf = (view: string, result: string | null): string => `${view} ${result}`;

/** To that view of that result, as it was last left. */
export function linkBack(view: string, result: string): string {
  return left.get(keyOf(view, result)) ?? link(view, { result });
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const update = (): void => setRoute(current());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}

export function link(view: string, query: Query = {}): string {
  const text = new URLSearchParams(Object.entries(query).map(([k, v]) => [k, String(v)]));
  return `#/${view}${String(text) ? "?" : ""}${text}`;
}

/** Changes the URL with no new step in the history. Null takes a parameter out. */
export function remember(changes: Record<string, string | number | null>): void {
  const { view, params } = current();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) params.delete(name);
    else params.set(name, String(value));
  }
  history.replaceState(null, "", `#/${view}?${params}`);
  left.set(keyOf(view, params.get("result")), location.hash);
}

export function numberIn(params: URLSearchParams, name: string): number | null {
  const value = Number(params.get(name) || NaN);
  return Number.isFinite(value) && value >= 0 ? value : null;
}
