import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { saved, useData } from "../api";
import type { Memory, Overview } from "../data";
import { Card } from "../parts/card";
import { Chart } from "../parts/chart";
import { swatch } from "../parts/shares";
import { Empty, Pending } from "../parts/states";
import { link, numberIn, remember } from "../route";
import { size, time } from "../text";
import { FlameGraph } from "./flame";
import { flameAt, heldOn, linesOf, sumOf } from "./holdings";

function Use(props: { memory: Memory; onHost: boolean; firstStep: number | null }): JSX.Element {
  const { memory, onHost } = props;
  const held = useMemo(() => heldOn(memory, onHost), [memory, onHost]);
  const lines = useMemo(() => linesOf(held), [held]);
  const [picked, setPicked] = useState(props.firstStep);
  if (held.length === 0) {
    return (
      <Empty title={`No ${onHost ? "host" : "device"} memory to show`}>
        <p>
          {onHost
            ? "The process held little, or the heap was not recorded."
            : "The process allocated none."}
        </p>
      </Empty>
    );
  }
  const totals = sumOf(lines.map((line) => line.values));
  const peak = totals.indexOf(Math.max(...totals));
  const step = Math.min(Math.round(picked ?? peak), totals.length - 1);
  const pick = (next: number | null): void => {
    setPicked(next);
    remember({ step: next });
  };
  const root = flameAt(held, step);
  const when = `${step === peak ? "the peak, " : ""}${time(memory.times_ns[step] ?? 0)} in`;
  return (
    <>
      <section class="panel">
        <h2>Use over time, by source line</h2>
        <div class="beside">
          <div>
            <Chart
              label="Memory over time"
              times={memory.times_ns}
              stacked={lines}
              line={onHost ? memory.rss_bytes : undefined}
              height={300}
              marked={step}
              onPick={pick}
            />
            <div class="scrubber">
              <input
                type="range"
                aria-label="Moment"
                aria-valuetext={when}
                min={0}
                max={totals.length - 1}
                value={step}
                onInput={(event) => pick(event.currentTarget.valueAsNumber)}
              />
              <button disabled={step === peak} onClick={() => pick(null)}>
                Go to the peak
              </button>
            </div>
          </div>
          <ul class="key">
            {lines.map((line) => (
              <li>
                <i style={swatch(line.colour)} />
                <span title={line.place}>{line.place}</span>
                <b>{size(line.values[step] ?? 0)}</b>
              </li>
            ))}
            {onHost && (
              <li>
                <i class="dashed" />
                <span>resident, in all</span>
                <b>{size(memory.rss_bytes[step] ?? 0)}</b>
              </li>
            )}
          </ul>
        </div>
      </section>
      <section class="panel">
        <h2>
          Who held {size(root.bytes)} at {when}
          <small>Your own code is in colour. Choose a box to widen it.</small>
        </h2>
        {root.bytes > 0 ? (
          <FlameGraph root={root} frames={memory.frames} />
        ) : (
          <p>Nothing was held then.</p>
        )}
      </section>
    </>
  );
}

interface Props {
  overview: Overview;
  result: string;
  params: URLSearchParams;
}

export function MemoryView({ overview, result, params }: Props): JSX.Element {
  const choices = overview.processes
    .map((process, index) => ({ ...process, index }))
    .filter(({ index }) => !saved || saved.memory[index])
    .sort(
      (a, b) => b.peak_rss_bytes + b.peak_device_bytes - a.peak_rss_bytes - a.peak_device_bytes,
    );
  const chosen = choices.find(({ index }) => index === numberIn(params, "process")) ?? choices[0];
  const memory = useData<Memory>(chosen ? "result/memory" : null, {
    result,
    process: chosen?.index ?? 0,
  });
  if (!chosen) return <Empty title="No process was recorded" />;
  const process = chosen.index;
  const side =
    params.get("side") ?? (chosen.peak_device_bytes > chosen.peak_rss_bytes ? "device" : "host");
  const failures = overview.findings.filter((f) => f.process === process && f.accounts.length > 0);
  return (
    <div class="page wide">
      <div class="toolbar">
        <nav class="segments" aria-label="Which memory">
          {[
            ["host", "Host", chosen.peak_rss_bytes] as const,
            ["device", "Device", chosen.peak_device_bytes] as const,
          ].map(([name, title, bytes]) => (
            <a
              href={link("memory", { result, process, side: name })}
              aria-current={name === side ? "page" : undefined}
            >
              {title} <small>{size(bytes)}</small>
            </a>
          ))}
        </nav>
        {choices.length > 1 && (
          <select
            aria-label="Process"
            value={process}
            onChange={(event) =>
              (location.hash = link("memory", { result, side, process: event.currentTarget.value }))
            }
          >
            {choices.map(({ index, title }) => (
              <option value={index}>{title}</option>
            ))}
          </select>
        )}
      </div>
      {side === "device" &&
        failures.map((finding) => (
          <section class="panel">
            <h2>{finding.title}</h2>
            <Card finding={finding} />
          </section>
        ))}
      {memory.value ? (
        <Use
          key={`${process} ${side}`}
          memory={memory.value}
          onHost={side !== "device"}
          firstStep={numberIn(params, "step")}
        />
      ) : (
        <Pending state={memory} />
      )}
    </div>
  );
}
