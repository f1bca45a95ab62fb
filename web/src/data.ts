// What the server sends. The report's own fields are in docs/json.md.

export interface Site {
  file: string | null;
  line: number | null;
  function: string | null;
  module: string | null;
}

export interface Account {
  kind: string;
  label: string | null;
  bytes: number;
  estimated: boolean;
  site?: Site | null;
  blocks?: number;
}

export interface Finding {
  id: string;
  severity: "fault" | "hint";
  cause: string;
  title: string;
  detail: string;
  fix: string;
  code: string[];
  try: string | null;
  site: Site | null;
  stack: Site[];
  evidence: Record<string, unknown>;
  accounts: Account[];
  remedies: { kind: string; text: string; peak_bytes: number }[];
  process_tree: { depth: number; program: string; state: string; processes: number }[];
  ranks: number[];
  place: string | null;
  excerpt: { line: number; text: string }[];
  plots: { label: string; values: number[]; unit: "bytes" | "count" | "ns" }[];
  mentions: string[];
  process: number | null;
  moment_ns: number | null;
}

export interface Split {
  elapsed_ns: number;
  device_busy_ns: number;
  transfer_ns: number;
  compilation_ns: number;
  host_waiting_ns: number;
  device_idle_ns: number;
  estimated: boolean;
}

export interface Process {
  title: string;
  host: string;
  rank: number | null;
  start_ns: number;
  elapsed_ns: number;
  peak_rss_bytes: number;
  peak_device_bytes: number;
  peak_pending: number;
  kernel_launches: number;
  ended_by: string;
  time: Split | null;
  devices: { name: string }[];
}

export interface Timed {
  calls: number;
  timed_calls: number;
  total_ns: number;
  estimated: boolean;
  min_ns: number | null;
  max_ns: number | null;
}

export interface Counters {
  bound: string;
  reason: string;
  advice: string;
  activity: number;
  stalled: number;
  occupancy: number;
  fp32: number | null;
  fp64: number | null;
  tensor: number | null;
  memory_bytes_per_second: number | null;
  vector_engines: { active: number; stalled: number } | null;
}

export interface Kernel extends Timed {
  title: string;
  latency_ns: number | null;
  counters: Counters | null;
}

export interface Transfer extends Timed {
  direction: string;
  bytes: number;
  bytes_per_second: number | null;
}

export interface ApiCall {
  name: string;
  calls: number;
  failed: number;
  total_ns: number;
}

export interface Range {
  name: string;
  domain: string | null;
  calls: number;
  total_ns: number;
  device_ns: number;
  kernel_launches: number;
}

export interface Construct {
  construct: string;
  site: Site | null;
  ran_on: string;
  calls: number;
  total_ns: number;
  kernel_ns: number;
  to_device_bytes: number;
  from_device_bytes: number;
}

export interface Overview {
  headline: string;
  banners: { verdict: "program-failed" | "incomplete" | "clean"; text: string }[];
  results: { path: string; command: string[] }[];
  notes: string[];
  findings: Finding[];
  processes: Process[];
  time: Split | null;
  kernels: Kernel[];
  transfers: Transfer[];
  api_calls: ApiCall[];
  ranges: Range[];
  target_constructs: Construct[];
}

export interface Holding {
  on_host: boolean;
  place: string;
  /** Frames, outermost first. */
  path: number[];
  /** For each step in which it changed: the step, the most that it held, and what it then kept. */
  levels: [number, number, number][];
}

export interface Memory {
  times_ns: number[];
  rss_bytes: number[];
  device_bytes: number[];
  pending: number[];
  frames: { place: string; function: string; is_users: boolean }[];
  holdings: Holding[];
}

export interface Track {
  process: number;
  sort: string;
  owner: string;
  order: number[];
  events: number;
}

export interface Label {
  kind: "call" | "range" | "mark" | "kernel" | "transfer" | "other";
  name: string;
  place: string;
}

export interface Timeline {
  tracks: Track[];
  labels: Label[];
}

export interface TimelineEvent {
  track: number;
  at: number;
  label: number;
  start_ns: number;
  end_ns: number;
  enqueue_ns: number;
  bytes: number;
  failed: boolean;
  links?: TimelineEvent[];
}

export interface Total {
  label: number;
  events: number;
  total_ns: number;
  bytes: number;
}

export interface Listing {
  name: string;
  error?: string;
  command?: string[];
  host?: string;
  start_unix_ms?: number;
  elapsed_ns?: number | null;
  exit_status?: number | null;
  attached_pid?: number | null;
  signal?: number | null;
  ranks?: number;
}

export interface Session {
  host: string;
  directory: string;
  profiling: boolean;
}

export interface Run {
  name: string;
  command: string[];
  state: "collecting" | "paused" | "stopping" | "ended";
  exit_status: number | null;
}

export interface RunStatus extends Run {
  output: string;
  output_bytes: number;
  memory: [number, number][];
  has_result: boolean;
}
