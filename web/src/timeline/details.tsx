// The panel under the timeline: one event, a selection's totals, or the keys.
import type { JSX } from "preact";
import { useData } from "../api";
import type { Label, Timeline, TimelineEvent, Total } from "../data";
import { Pending } from "../parts/states";
import { type Column, Table } from "../parts/table";
import { count, moment, size, time } from "../text";
import type { Window } from "./rows";

const KEYS = [
  ["W S", "or the wheel, zoom"],
  ["A D", "or a drag, pan"],
  ["Shift", "and a drag, select"],
  ["E", "select what is in view"],
  ["/", "search"],
  ["N P", "next and previous match"],
  ["F", "fit the chosen event"],
  ["0", "fit all"],
  ["Esc", "clear"],
];

export function Keys(): JSX.Element {
  return (
    <ul class="keys">
      {KEYS.map(([keys = "", does]) => (
        <li>
          {keys.split(" ").map((key) => (
            <kbd>{key}</kbd>
          ))}
          {does}
        </li>
      ))}
    </ul>
  );
}

interface EventProps {
  event: TimelineEvent;
  timeline: Timeline;
  onShow: (event: TimelineEvent) => void;
}

export function EventDetails({ event, timeline, onShow }: EventProps): JSX.Element {
  const label = timeline.labels[event.label];
  const isTimed = timeline.tracks[event.track]?.sort !== "not timed";
  const isCommand = event.enqueue_ns > 0;
  const facts = [
    [isTimed ? "Start" : "Enqueued", moment(event.start_ns, 100)],
    ["Duration", isTimed ? time(event.end_ns - event.start_ns) : "not timed"],
    ["Waited in the queue", isCommand && isTimed && time(event.start_ns - event.enqueue_ns)],
    ["Size", event.bytes > 0 && size(event.bytes)],
    ["Enqueued at", label?.place],
    ["Status", event.failed && "failed"],
  ];
  return (
    <>
      <h2>
        <span class="badge">{label?.kind}</span> {label?.name}
      </h2>
      <dl class="facts">
        {facts.map(
          ([name, value]) =>
            value && (
              <div>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <div class="actions">
        <button onClick={() => onShow(event)}>Zoom to it</button>
        {event.links?.map((other) => (
          <button onClick={() => onShow(other)}>
            {isCommand ? "Its launch" : `Its ${timeline.labels[other.label]?.kind}`}:{" "}
            {timeline.labels[other.label]?.name}
          </button>
        ))}
      </div>
    </>
  );
}

type Row = Total & Partial<Label>;

const columns: Column<Row>[] = [
  { title: "Name", value: (row) => row.name },
  { title: "Kind", value: (row) => row.kind },
  { title: "Enqueued at", value: (row) => row.place || null },
  { title: "Time", value: (row) => row.total_ns, format: time, bar: true },
  { title: "Count", value: (row) => row.events, format: count },
  { title: "Size", value: (row) => row.bytes || null, format: size },
];

interface TotalsProps {
  result: string;
  selection: Window;
  tracks: number[];
  labels: Label[];
}

export function Totals({ result, selection, tracks, labels }: TotalsProps): JSX.Element {
  const [start, end] = [Math.floor(selection.start), Math.ceil(selection.end)];
  const totals = useData<Total[]>("result/totals", { result, start, end, tracks: tracks.join() });
  if (!totals.value) return <Pending state={totals} />;
  const rows = totals.value.map((total) => ({ ...labels[total.label], ...total }));
  return (
    <>
      <h2>
        {time(end - start)} selected
        <small>
          What starts in it, in the open processes. A command that was not timed adds no time.
        </small>
      </h2>
      {rows.length > 0 ? (
        <Table label="Totals" columns={columns} rows={rows} sortBy="Time" />
      ) : (
        <p>Nothing starts in it.</p>
      )}
    </>
  );
}
