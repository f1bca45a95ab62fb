// The timeline's state, its keys and its search.
import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { get, type Query, useData } from "../api";
import type { Overview, Timeline, TimelineEvent } from "../data";
import { Empty, Pending, Problem } from "../parts/states";
import { numberIn, remember } from "../route";
import { time } from "../text";
import { EventDetails, Keys, Totals } from "./details";
import { processOrder, rowsOf, tracksByProcess, type Window } from "./rows";
import { panned, SHORTEST_NS, Surface, zoomed } from "./surface";

const OPEN_AT_FIRST = 4;
const MOST_TRACKS_TOTALLED = 256;
// A browser limits how often the URL may change.
const REMEMBER_AFTER_MS = 150;

interface Props {
  overview: Overview;
  result: string;
  params: URLSearchParams;
}

function windowIn(params: URLSearchParams, first: string, second: string): Window | null {
  const [start, end] = [numberIn(params, first), numberIn(params, second)];
  return start !== null && end !== null && end > start ? { start, end } : null;
}

function openAtFirst({ overview, params }: Props, timeline: Timeline): Set<number> {
  const listed = params.get("open");
  if (listed !== null) return new Set(listed.split(",").filter(Boolean).map(Number));
  const byProcess = tracksByProcess(timeline);
  const first = processOrder(overview, byProcess)
    .filter((process, place) => place === 0 || overview.processes[process]?.kernel_launches)
    .slice(0, OPEN_AT_FIRST);
  return new Set([...first, numberIn(params, "process") ?? first[0] ?? 0]);
}

function Loaded(props: Props & { timeline: Timeline }): JSX.Element {
  const { overview, result, params, timeline } = props;
  const whole = overview.processes.reduce(
    (end, p) => Math.max(end, p.start_ns + p.elapsed_ns),
    1000,
  );
  const within = ({ start, end }: Window): Window => {
    const span = Math.min(Math.max(end - start, SHORTEST_NS), whole);
    const from = Math.min(Math.max(start, 0), whole - span);
    return { start: from, end: from + span };
  };
  const all = { start: 0, end: whole };
  const [window, setWindow] = useState(() => within(windowIn(params, "start", "end") ?? all));
  const [open, setOpen] = useState(() => openAtFirst(props, timeline));
  const [event, setEvent] = useState<TimelineEvent | null>(null);
  const [selection, setSelection] = useState(() => windowIn(params, "from", "to"));
  const [totalled, setTotalled] = useState(selection);
  const [find, setFind] = useState(params.get("find") ?? "");
  const [error, setError] = useState<Error | null>(null);
  const isFromLink = params.has("whole") && find === params.get("find");
  const search = useRef<HTMLInputElement>(null);
  const rows = useMemo(() => rowsOf(overview, timeline, open), [overview, timeline, open]);

  const move = (change: (old: Window) => Window): void => setWindow((old) => within(change(old)));
  const select = (next: Window | null, isFinal = true): void => {
    setSelection(next);
    if (isFinal) setTotalled(next);
    if (next) setEvent(null);
  };
  const choose = (next: TimelineEvent | null, zooms = false): void => {
    setError(null);
    select(null);
    setEvent(next);
    if (!next) return;
    setOpen((old) => new Set(old).add(timeline.tracks[next.track]?.process ?? 0));
    const margin = Math.max(next.end_ns - next.start_ns, 200);
    if (zooms) move(() => ({ start: next.start_ns - margin, end: next.end_ns + margin }));
  };
  const load = (query: Query, zooms = false): void => {
    get<TimelineEvent | null>("result/event", { result, ...query }).then(
      (next) => choose(next, zooms),
      setError,
    );
  };
  const step = async (backwards: boolean): Promise<void> => {
    const direction: Query = backwards ? { backwards: 1 } : {};
    // What a link asks for is matched whole, and in its own process, until the text is changed.
    const narrowing = ["whole", "process"].filter((name) => isFromLink && params.has(name));
    for (const name of narrowing) direction[name] = params.get(name) ?? "";
    const from = event?.start_ns ?? (backwards ? window.end : window.start);
    const next = (ns: number): Promise<TimelineEvent | null> =>
      get("result/search", { result, text: find, from: Math.floor(ns), ...direction });
    const found = (await next(from)) ?? (await next(backwards ? 2 * whole : 0));
    if (!found) throw new Error(`no event has "${find}" in its name or source line`);
    choose(found, true);
  };
  const go = (backwards = false): void => void step(backwards).catch(setError);

  useEffect(() => {
    const [track, at] = [numberIn(params, "track"), numberIn(params, "at")];
    if (track !== null && at !== null) load({ track, at });
    else if (find && !params.has("start")) go();
  }, []);
  useEffect(() => {
    const timer = setTimeout(
      () =>
        remember({
          start: Math.floor(window.start),
          end: Math.ceil(window.end),
          open: [...open].join(),
          find: find || null,
          whole: isFromLink ? 1 : null,
          track: event?.track ?? null,
          at: event?.at ?? null,
          from: totalled && Math.floor(totalled.start),
          to: totalled && Math.ceil(totalled.end),
        }),
      REMEMBER_AFTER_MS,
    );
    return () => clearTimeout(timer);
  }, [window, open, find, event, totalled]);

  const keys: Record<string, () => void> = {
    w: () => move((old) => zoomed(old, 0.75, 0.5)),
    s: () => move((old) => zoomed(old, 1 / 0.75, 0.5)),
    a: () => move((old) => panned(old, -0.12)),
    d: () => move((old) => panned(old, 0.12)),
    e: () => select(window),
    f: () => (selection ? move(() => selection) : choose(event, true)),
    n: () => go(),
    p: () => go(true),
    "0": () => setWindow(all),
    "/": () => search.current?.select(),
    escape: () => choose(null),
  };
  const latestKeys = useRef(keys);
  latestKeys.current = keys;
  useEffect(() => {
    const onKey = (press: KeyboardEvent): void => {
      if (press.target === search.current) {
        if (press.key === "Escape") search.current?.blur();
        return;
      }
      const action = latestKeys.current[press.key.toLowerCase()];
      if (!action || press.ctrlKey || press.metaKey || press.altKey) return;
      press.preventDefault();
      action();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  const toggle = (process: number): void => {
    const next = new Set(open);
    if (!next.delete(process)) next.add(process);
    setOpen(next);
  };
  const tracks = rows.flatMap((row) => (row.kind === "track" ? [row.track] : []));
  const revealed = rows.find((row) =>
    event
      ? row.kind === "track" && row.track === event.track
      : row.process === numberIn(params, "process"),
  );
  return (
    <div class="timeline">
      <form
        class="toolbar"
        onSubmit={(submit) => {
          submit.preventDefault();
          go();
        }}
      >
        <input
          ref={search}
          type="search"
          placeholder="Find a kernel, call, range or line"
          aria-label="Find"
          maxLength={500}
          value={find}
          onInput={(input) => setFind(input.currentTarget.value)}
        />
        <button>Next</button>
        <button type="button" onClick={() => go(true)}>
          Previous
        </button>
        {error && <Problem error={error} />}
        <output aria-label="In view">{time(window.end - window.start)} in view</output>
        <button type="button" onClick={() => setWindow(all)}>
          Fit all
        </button>
      </form>
      <Surface
        {...{ result, window, rows, event, selection, find }}
        labels={timeline.labels}
        moment={numberIn(params, "moment")}
        reveal={revealed?.top}
        onWindow={move}
        onSelect={select}
        onToggle={toggle}
        onError={setError}
        onPick={(track, ns, slack) =>
          track === null
            ? choose(null)
            : load({ track, time: Math.round(ns), slack: Math.ceil(slack) })
        }
      />
      <section
        class={totalled ? "details tall" : "details"}
        aria-label="Details"
        aria-live="polite"
      >
        {event ? (
          <EventDetails
            event={event}
            timeline={timeline}
            onShow={({ track, at }) => load({ track, at }, true)}
          />
        ) : totalled ? (
          <Totals
            result={result}
            selection={totalled}
            tracks={tracks.slice(0, MOST_TRACKS_TOTALLED)}
            labels={timeline.labels}
          />
        ) : (
          <Keys />
        )}
      </section>
    </div>
  );
}

export function TimelineView(props: Props): JSX.Element {
  const timeline = useData<Timeline>("result/timeline", { result: props.result });
  if (props.overview.processes.length === 0) return <Empty title="No process was recorded" />;
  if (!timeline.value) return <Pending state={timeline} />;
  return <Loaded key={props.params} {...props} timeline={timeline.value} />;
}
