// The columns of the report's tables.
import type { ComponentChildren } from "preact";
import { type Query, saved } from "../api";
import type { ApiCall, Construct, Kernel, Process, Range, Timed, Transfer } from "../data";
import type { Column } from "../parts/table";
import { link } from "../route";
import { count, percent, place, size, speed, time } from "../text";

const LONGEST_SEARCH = 2000;

const searchFor = (name: string): Query =>
  name.length <= LONGEST_SEARCH
    ? { find: name, whole: 1 }
    : { find: name.slice(0, LONGEST_SEARCH) };

function named<Row>(title: string, result: string, value: (row: Row) => string): Column<Row> {
  const show = (row: Row): ComponentChildren =>
    saved ? (
      value(row)
    ) : (
      <a title={value(row)} href={link("timeline", { result, ...searchFor(value(row)) })}>
        {value(row)}
      </a>
    );
  return { title, value, show };
}

const timed: Column<Timed>[] = [
  {
    title: "Time",
    value: (row) => (row.timed_calls > 0 ? row.total_ns : null),
    format: (ns, row) => `${row.estimated ? "~" : ""}${time(ns)}`,
    bar: true,
  },
  { title: "Calls", value: (row) => row.calls, format: count },
  { title: "Min", value: (row) => row.min_ns, format: time },
  { title: "Max", value: (row) => row.max_ns, format: time },
];

export const kernelColumns = (result: string): Column<Kernel>[] => [
  named("Kernel", result, (row) => row.title),
  ...timed,
  { title: "Latency", value: (row) => row.latency_ns, format: time },
];

export const counterColumns: Column<Kernel>[] = [
  {
    title: "Bound by",
    value: (row) => row.counters?.bound,
    show: ({ counters: c }) => c && <abbr title={`${c.reason} ${c.advice}`}>{c.bound}</abbr>,
  },
  {
    title: "Active",
    value: ({ counters: c }) => c?.vector_engines?.active ?? c?.activity,
    format: percent,
  },
  {
    title: "Stalled",
    value: ({ counters: c }) => c?.vector_engines?.stalled ?? c?.stalled,
    format: percent,
  },
  { title: "Occupancy", value: (row) => row.counters?.occupancy, format: percent },
  {
    title: "Float",
    value: ({ counters: c }) =>
      c?.fp32 == null ? null : Math.max(c.fp32, c.fp64 ?? 0, c.tensor ?? 0),
    format: percent,
  },
  { title: "Bandwidth", value: (row) => row.counters?.memory_bytes_per_second, format: speed },
];

export const transferColumns = (result: string): Column<Transfer>[] => [
  named("Direction", result, (row) => row.direction),
  ...timed,
  { title: "Size", value: (row) => row.bytes, format: size },
  { title: "Speed", value: (row) => row.bytes_per_second, format: speed },
];

const counted: Column<{ calls: number; total_ns: number }>[] = [
  { title: "Time", value: (row) => row.total_ns, format: time, bar: true },
  { title: "Calls", value: (row) => row.calls, format: count },
  { title: "Mean", value: (row) => row.total_ns / row.calls, format: time },
];

export const callColumns = (result: string): Column<ApiCall>[] => [
  named("Function", result, (row) => row.name),
  ...counted,
  { title: "Failed", value: (row) => row.failed, format: count },
];

export const rangeColumns = (result: string): Column<Range>[] => [
  named("Range", result, (row) => row.name),
  { title: "Domain", value: (row) => row.domain },
  ...counted,
  { title: "On device", value: (row) => row.device_ns, format: time },
  { title: "Kernels", value: (row) => row.kernel_launches, format: count },
];

export const constructColumns: Column<Construct>[] = [
  { title: "Construct", value: (row) => `${row.construct}, ${place(row.site)}` },
  { title: "Ran on", value: (row) => row.ran_on },
  ...counted,
  { title: "Copied", value: (row) => row.to_device_bytes + row.from_device_bytes, format: size },
  { title: "Kernels", value: (row) => row.kernel_ns, format: time },
];

export const processColumns: Column<Process>[] = [
  { title: "Process", value: (row) => row.title },
  { title: "Host", value: (row) => row.host },
  { title: "Device time", value: (row) => row.time?.device_busy_ns, format: time, bar: true },
  { title: "Elapsed", value: (row) => row.elapsed_ns, format: time },
  { title: "Launches", value: (row) => row.kernel_launches, format: count },
  { title: "Host memory", value: (row) => row.peak_rss_bytes, format: size },
  { title: "Device memory", value: (row) => row.peak_device_bytes, format: size },
  { title: "Ended by", value: (row) => row.ended_by },
];
