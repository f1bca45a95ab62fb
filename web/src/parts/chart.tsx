// Bytes over time, stacked.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import UPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { moment, size } from "../text";
import { colour, useDark } from "../theme";

export interface Series {
  colour: string;
  values: number[];
}

interface Props {
  label: string;
  times: number[];
  /** From the bottom up. */
  stacked: Series[];
  line?: number[];
  height: number;
  marked?: number;
  onPick?: (step: number) => void;
}

function dataOf({ times, stacked, line }: Props): UPlot.AlignedData {
  let sums = times.map(() => 0);
  const tops = stacked.map(({ values }) => (sums = sums.map((sum, i) => sum + (values[i] ?? 0))));
  return [times, ...tops.reverse(), ...(line ? [line] : [])];
}

export function Chart(props: Props): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  const chart = useRef<UPlot>();
  const latest = useRef(props);
  latest.current = props;
  const dark = useDark();
  useEffect(() => {
    const parent = element.current;
    if (!parent) return;
    const axis = {
      stroke: colour("dim"),
      font: "12px system-ui, sans-serif",
      grid: { stroke: colour("line"), width: 1 },
      ticks: { show: false },
    };
    const drawMark = (plot: UPlot): void => {
      const at = latest.current.times[latest.current.marked ?? -1];
      if (at === undefined) return;
      plot.ctx.fillStyle = colour("text");
      plot.ctx.fillRect(plot.valToPos(at, "x", true) - 1, plot.bbox.top, 2, plot.bbox.height);
    };
    const points = { show: false };
    const plot = new UPlot(
      {
        width: parent.clientWidth,
        height: props.height,
        legend: { show: false },
        cursor: { y: false, points, drag: { x: true, dist: 8 } },
        scales: { x: { time: false }, y: { range: (_, __, most) => [0, 1.05 * (most || 1)] } },
        axes: [
          { ...axis, space: 110, values: (_, at, __, ___, step) => at.map((t) => moment(t, step)) },
          { ...axis, size: 70, values: (_, at) => at.map(size) },
        ],
        series: [
          {},
          ...props.stacked.map((one) => ({ fill: colour(one.colour), width: 0, points })).reverse(),
          ...(props.line ? [{ stroke: colour("text"), dash: [4, 4], width: 1, points }] : []),
        ],
        hooks: { draw: [drawMark] },
      },
      dataOf(props),
      parent,
    );
    plot.over.addEventListener("click", () => {
      if (plot.cursor.idx != null) latest.current.onPick?.(plot.cursor.idx);
    });
    const sizes = new ResizeObserver(() =>
      plot.setSize({ width: parent.clientWidth, height: props.height }),
    );
    sizes.observe(parent);
    chart.current = plot;
    return () => {
      sizes.disconnect();
      plot.destroy();
    };
  }, [dark, props.stacked.length, props.line === undefined]);
  useEffect(() => {
    chart.current?.setData(dataOf(props));
    // A program may spend most of its time loading, before it holds anything.
    const first = props.times.findIndex((_, i) => props.stacked.some(({ values }) => values[i]));
    const [from = 0, max = 0] = [props.times[first], props.times.at(-1)];
    if (from > max / 2 && from < max)
      chart.current?.setScale("x", { min: from - (max - from) / 10, max });
  }, [props.times, props.stacked, dark]);
  useEffect(() => chart.current?.redraw(false), [props.marked]);
  return <div class="chart" ref={element} role="img" aria-label={props.label} />;
}
