// From what each call stack held to a stacked plot and a flame graph.
import type { Holding, Memory } from "../data";
import type { Series } from "../parts/chart";
import { SERIES } from "../theme";

export interface Held {
  holding: Holding;
  /** At each step. */
  values: number[];
}

export interface Line extends Series {
  place: string;
}

export function heldOn(memory: Memory, onHost: boolean): Held[] {
  return memory.holdings
    .filter((holding) => holding.on_host === onHost)
    .map((holding) => {
      const values = memory.times_ns.map(() => 0);
      holding.levels.forEach(([step, most, kept], index) => {
        values.fill(Math.max(kept, 0), step, holding.levels[index + 1]?.[0]);
        values[step] = Math.max(most, 0);
      });
      return { holding, values };
    });
}

export const sumOf = (lists: number[][]): number[] =>
  (lists[0] ?? []).map((_, step) => lists.reduce((sum, list) => sum + (list[step] ?? 0), 0));

/** The largest source lines, and the rest as one. */
export function linesOf(held: Held[]): Line[] {
  const byPlace = new Map<string, number[][]>();
  for (const { holding, values } of held) {
    byPlace.set(holding.place, [...(byPlace.get(holding.place) ?? []), values]);
  }
  const lines = [...byPlace]
    .map(([place, lists]) => ({ place, values: sumOf(lists) }))
    .sort((a, b) => Math.max(...b.values) - Math.max(...a.values))
    .map((line, index) => ({ ...line, colour: `series-${index}` }));
  const rest = lines.splice(SERIES).map((line) => line.values);
  if (rest.length > 0) lines.push({ place: "other lines", values: sumOf(rest), colour: "rest" });
  return lines;
}

export interface Flame {
  /** -1 for the root. */
  frame: number;
  bytes: number;
  children: Flame[];
}

export function flameAt(held: Held[], step: number): Flame {
  const root: Flame = { frame: -1, bytes: 0, children: [] };
  for (const { holding, values } of held) {
    const bytes = values[step] ?? 0;
    if (bytes === 0) continue;
    let node = root;
    node.bytes += bytes;
    for (const frame of holding.path) {
      let child = node.children.find((other) => other.frame === frame);
      if (!child) node.children.push((child = { frame, bytes: 0, children: [] }));
      (node = child).bytes += bytes;
    }
  }
  return root;
}
