// The timeline's rows, from top to bottom.
import type { Overview, Timeline } from "../data";
import { count, size } from "../text";

export type Gauge = "pending" | "rss_bytes" | "device_bytes";

interface Common {
  process: number;
  title: string;
  top: number;
  height: number;
}

export type Row = Common &
  (
    | { kind: "process"; open: boolean }
    | { kind: "track"; track: number; note: string }
    | { kind: "gauge"; gauge: Gauge; peak: number; format: (value: number) => string }
  );

export interface Window {
  start: number;
  end: number;
}

const HEIGHTS = { process: 30, track: 24, gauge: 44 };

export function tracksByProcess({ tracks }: Timeline): Map<number, number[]> {
  const byProcess = new Map<number, number[]>();
  tracks.forEach(({ process }, index) => {
    if (!byProcess.has(process)) byProcess.set(process, []);
    byProcess.get(process)?.push(index);
  });
  const orderOf = (index: number): number[] => tracks[index]?.order ?? [];
  for (const list of byProcess.values()) {
    list.sort((a, b) => orderOf(a).reduce((so, part, i) => so || part - (orderOf(b)[i] ?? 0), 0));
  }
  return byProcess;
}

/** Those with events first, by rank. A compiler or a shell comes after them. */
export function processOrder(overview: Overview, byProcess: Map<number, number[]>): number[] {
  const { processes } = overview;
  const idle = (index: number): number =>
    Number(!processes[index]?.kernel_launches) + Number(!byProcess.has(index));
  const rank = (index: number): number => processes[index]?.rank ?? -1;
  return processes.map((_, index) => index).sort((a, b) => idle(a) - idle(b) || rank(a) - rank(b));
}

export function rowsOf(overview: Overview, timeline: Timeline, open: Set<number>): Row[] {
  const byProcess = tracksByProcess(timeline);
  const rows: Row[] = [];
  let top = 0;
  const next = (process: number, kind: Row["kind"], title: string): Common => {
    const height = HEIGHTS[kind];
    return { process, title, height, top: (top += height) - height };
  };
  for (const index of processOrder(overview, byProcess)) {
    const process = overview.processes[index];
    if (!process) continue;
    rows.push({ ...next(index, "process", process.title), kind: "process", open: open.has(index) });
    if (!open.has(index)) continue;
    let last = "";
    for (const track of byProcess.get(index) ?? []) {
      const { owner = "", sort = "" } = timeline.tracks[track] ?? {};
      const repeats = last === (last = `${owner} ${sort}`);
      rows.push({
        ...next(index, "track", repeats ? "" : owner),
        kind: "track",
        track,
        note: repeats ? "" : sort,
      });
    }
    for (const [gauge, title, peak, format] of [
      ["pending", "pending commands", process.peak_pending, count],
      ["rss_bytes", "host memory", process.peak_rss_bytes, size],
      ["device_bytes", "device memory", process.peak_device_bytes, size],
    ] as const) {
      if (peak > 0)
        rows.push({ ...next(index, "gauge", title), kind: "gauge", gauge, peak, format });
    }
  }
  return rows;
}
