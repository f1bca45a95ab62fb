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

/**
 * Two stacks' peaks within one step need not have met. So a step shows its end, or else the highest
 * such peak beside what the others held both before and after, whichever is more.
 */
export function heldOn(memory: Memory, onHost: boolean): Held[] {
  const stacks = memory.holdings
    .filter((holding) => holding.on_host === onHost)
    .map((holding) => {
      const ends = memory.times_ns.map(() => 0);
      const rises = [...ends];
      holding.levels.forEach(([step, , kept], index) => {
        ends.fill(Math.max(kept, 0), step, holding.levels[index + 1]?.[0]);
      });
      const floors = ends.map((end, step) => Math.min(end, ends[step - 1] ?? 0));
      for (const [step, most] of holding.levels) rises[step] = most - (floors[step] ?? 0);
      return { holding, values: ends, floors, rises };
    });
  memory.times_ns.forEach((_, step) => {
    const at = (list: number[]): number => list[step] ?? 0;
    const highest = stacks.reduce((a, b) => (!a || at(b.rises) > at(a.rises) ? b : a), stacks[0]);
    const gained = stacks.reduce((sum, stack) => sum + at(stack.values) - at(stack.floors), 0);
    if (!highest || at(highest.rises) <= gained) return;
    for (const stack of stacks) stack.values[step] = at(stack.floors);
    highest.values[step] = at(highest.floors) + at(highest.rises);
  });
  return stacks;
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
