// The rows' names and the canvas, and what the pointer does on them.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useDark } from "../theme";
import { draw, RULER, type Scene } from "./draw";
import type { Row, Window } from "./rows";
import { useMemories, useSlices } from "./slices";

export const SHORTEST_NS = 20;
const DRAG_PIXELS = 4;
// Beyond the screen, so that scrolling finds them loaded.
const MARGIN_PIXELS = 200;

type Given = Omit<Scene, "width" | "height" | "scroll" | "slices" | "memories">;

interface Props extends Given {
  result: string;
  onWindow: (change: (window: Window) => Window) => void;
  onSelect: (selection: Window, isFinal: boolean) => void;
  onPick: (track: number | null, ns: number, slack: number) => void;
  onToggle: (process: number) => void;
  onError: (error: Error) => void;
  /** The row to bring into view when it changes. */
  reveal: number | undefined;
}

export function zoomed({ start, end }: Window, factor: number, share: number): Window {
  const span = Math.max((end - start) * factor, SHORTEST_NS);
  const fixed = start + (end - start) * share;
  return { start: fixed - span * share, end: fixed + span * (1 - share) };
}

export function panned({ start, end }: Window, share: number): Window {
  return { start: start + (end - start) * share, end: end + (end - start) * share };
}

function Name({ row, onToggle }: { row: Row; onToggle: Props["onToggle"] }): JSX.Element {
  const style = `top: ${RULER + row.top}px; height: ${row.height}px`;
  if (row.kind === "process") {
    return (
      <button
        class="row process"
        style={style}
        title={row.title}
        aria-expanded={row.open}
        onClick={() => onToggle(row.process)}
      >
        <span>{row.title}</span>
      </button>
    );
  }
  return (
    <div class="row" style={style}>
      <span>{row.title}</span>
      <small>{row.kind === "track" ? row.note : row.format(row.peak)}</small>
    </div>
  );
}

export function Surface(props: Props): JSX.Element {
  const { result, window, onError } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const drag = useRef<{ x: number; last: number; selects: boolean; moved: boolean } | null>(null);
  const [{ width, height }, setSize] = useState({ width: 0, height: 0 });
  const [scroll, setScroll] = useState(0);
  useDark();

  useEffect(() => {
    const sizes = new ResizeObserver(() =>
      setSize({
        width: canvas.current?.clientWidth ?? 0,
        height: scroller.current?.clientHeight ?? 0,
      }),
    );
    if (scroller.current) sizes.observe(scroller.current);
    return () => sizes.disconnect();
  }, []);
  useEffect(() => {
    const top = props.reveal;
    if (top !== undefined && (top < scroll || top > scroll + height - 3 * RULER)) {
      scroller.current?.scrollTo({ top: top - height / 4 });
    }
  }, [props.reveal, height > 0]);

  const rows = props.rows.filter(
    (row) => row.top + MARGIN_PIXELS > scroll && row.top < scroll + height + MARGIN_PIXELS,
  );
  const tracks = rows.flatMap((row) => (row.kind === "track" ? [row.track] : []));
  const gauged = rows.filter((row) => row.kind === "gauge").map((row) => row.process);
  const slices = useSlices(result, window, width, tracks, onError);
  const memories = useMemories(result, gauged, onError);
  useLayoutEffect(() => {
    if (canvas.current)
      draw(canvas.current, { ...props, rows, width, height, scroll, slices, memories });
  });

  const nsAt = (x: number): number => window.start + ((window.end - window.start) * x) / width;
  const selectionTo = (from: number, x: number): Window => ({
    start: Math.max(nsAt(Math.min(from, x)), 0),
    end: nsAt(Math.max(from, x)),
  });
  const onWheel = (event: WheelEvent): void => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
    const [across, along] = event.shiftKey
      ? [event.deltaX + event.deltaY, 0]
      : [event.deltaX, event.deltaY];
    props.onWindow((old) =>
      Math.abs(across) > Math.abs(along)
        ? panned(old, (unit * across) / width)
        : zoomed(old, Math.exp((unit * along) / 300), event.offsetX / width),
    );
  };
  const onPointerDown = (event: PointerEvent): void => {
    if (event.button !== 0) return;
    canvas.current?.setPointerCapture(event.pointerId);
    const selects = event.shiftKey || event.offsetY < RULER;
    drag.current = { x: event.offsetX, last: event.offsetX, selects, moved: false };
  };
  const onPointerMove = (event: PointerEvent): void => {
    const held = drag.current;
    if (!held) return;
    if (!held.selects && event.movementY) scroller.current?.scrollBy({ top: -event.movementY });
    held.moved ||= Math.abs(event.offsetX - held.x) > DRAG_PIXELS;
    if (!held.moved) return;
    const share = (held.last - event.offsetX) / width;
    held.last = event.offsetX;
    if (held.selects) props.onSelect(selectionTo(held.x, event.offsetX), false);
    else props.onWindow((old) => panned(old, share));
  };
  const onPointerUp = (event: PointerEvent): void => {
    const held = drag.current;
    drag.current = null;
    if (held?.moved && held.selects) props.onSelect(selectionTo(held.x, event.offsetX), true);
    if (!held || held.moved) return;
    const y = event.offsetY - RULER + scroll;
    const row = rows.find((other) => other.top <= y && y < other.top + other.height);
    if (row?.kind === "process") return props.onToggle(row.process);
    props.onPick(
      row?.kind === "track" ? row.track : null,
      nsAt(event.offsetX),
      nsAt(DRAG_PIXELS) - window.start,
    );
  };

  const last = props.rows.at(-1);
  return (
    <div
      class="surface"
      ref={scroller}
      onScroll={(event) => setScroll(event.currentTarget.scrollTop)}
    >
      <div class="names" style={`height: ${RULER + (last ? last.top + last.height : 0)}px`}>
        {rows.map((row) => (
          <Name
            key={`${row.process} ${row.kind === "process" ? "" : row.top}`}
            row={row}
            onToggle={props.onToggle}
          />
        ))}
      </div>
      <canvas
        ref={canvas}
        style={`height: ${height}px`}
        tabIndex={0}
        role="img"
        aria-label="Timeline. Search finds an event, and the panel below describes it."
        {...{ onWheel, onPointerDown, onPointerMove, onPointerUp }}
      />
    </div>
  );
}
