// Figures and places as the terminal's report writes them.
import type { Site } from "./data";

function scaled(value: number, units: string[]): string {
  let step = 0;
  for (; Math.abs(value) >= 999.5 && step < units.length - 1; ++step) value /= 1000;
  return `${value.toFixed(step > 0 && Math.abs(value) < 99.95 ? 1 : 0)} ${units[step]}`;
}

export const size = (bytes: number): string => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);
export const time = (ns: number): string => scaled(ns, ["ns", "µs", "ms", "s"]);
export const speed = (bytes: number): string => `${size(bytes)}/s`;
export const count = (value: number): string => Math.round(value).toLocaleString("en-US");
export const percent = (share: number): string => `${(100 * share).toFixed(0)}%`;

export const plural = (value: number, noun: string): string =>
  `${count(value)} ${noun}${value === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

/** A moment, with as many digits as tell it from one that is `step` later. */
export function moment(ns: number, step: number): string {
  const [unit, each] = ns >= 1e9 || step >= 1e8 ? ["s", 1e9] : ["ms", 1e6];
  const digits = Math.min(Math.max(Math.ceil(Math.log10(each / step) - 1e-9), 0), 9);
  return `${(ns / each).toFixed(digits)} ${unit}`;
}

export const fileName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

export function place(site: Site | null | undefined): string {
  if (!site) return "an unknown place";
  const where = site.line
    ? `${fileName(site.file ?? "")}:${site.line}`
    : fileName(site.module ?? "");
  return site.function ? `${where} in ${site.function}` : where;
}

export const sentence = (text: string): string =>
  `${text.charAt(0).toUpperCase()}${text.slice(1).trim().replace(/\.?$/, ".")}`;
