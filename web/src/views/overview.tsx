import type { JSX } from "preact";
import type { Overview, Process, Split } from "../data";
import { Shares } from "../parts/shares";
import { Prose } from "../parts/states";
import { Table } from "../parts/table";
import { link } from "../route";
import { count, percent, size, time } from "../text";
import { kernelColumns } from "./columns";
import { FindingView } from "./finding";

const PARTS: [Exclude<keyof Split, "estimated">, string, string][] = [
  ["device_busy_ns", "Device busy with kernels", "series-0"],
  ["transfer_ns", "Transfers, and no kernel", "series-1"],
  ["compilation_ns", "Compilation", "series-2"],
  ["host_waiting_ns", "Host waiting, device idle", "series-3"],
  ["device_idle_ns", "Host working, device idle", "rest"],
];

const VERDICTS = { "program-failed": "Failed.", incomplete: "Incomplete.", clean: "OK." };

function Figures({ overview }: { overview: Overview }): JSX.Element {
  const most = (of: (process: Process) => number): number =>
    overview.processes.reduce((so, process) => Math.max(so, of(process)), 0);
  const split = overview.time;
  const figures = [
    ["Elapsed", time(most((p) => p.start_ns + p.elapsed_ns))],
    [
      "Device busy",
      split ? percent((split.device_busy_ns + split.transfer_ns) / split.elapsed_ns) : "–",
    ],
    ["Kernel runs", count(overview.kernels.reduce((sum, kernel) => sum + kernel.calls, 0))],
    ["Peak host memory", size(most((p) => p.peak_rss_bytes))],
    ["Peak device memory", size(most((p) => p.peak_device_bytes))],
  ];
  return (
    <dl class="figures">
      {figures.map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function OverviewView(props: { overview: Overview; result: string }): JSX.Element {
  const { overview, result } = props;
  const split = overview.time;
  const devices = new Set(overview.processes.flatMap((p) => p.devices.map(({ name }) => name)));
  const timed = overview.processes.filter((process) => process.time).length;
  return (
    <div class="page">
      <h1>{overview.results[0]?.command.join(" ")}</h1>
      <p class="lead">
        {overview.headline} {devices.size > 0 && `On ${[...devices].join(", ")}.`}
      </p>
      {overview.banners.map(({ verdict, text }) => (
        <p class={`verdict ${verdict}`}>
          <strong>{VERDICTS[verdict]}</strong> {text}
        </p>
      ))}
      {overview.notes.map((note) => (
        <p class="note">
          <Prose text={note} />
        </p>
      ))}
      <section aria-label="Findings">
        {overview.findings.map((finding, index) => (
          <FindingView {...props} finding={finding} open={index === 0} />
        ))}
      </section>
      <Figures overview={overview} />
      <div class="columns">
        {split && (
          <section class="panel">
            <h2>
              Where {time(split.elapsed_ns)} went
              {timed > 1 && `, summed over ${count(timed)} processes`}
            </h2>
            <Shares
              parts={PARTS.map(([field, label, colour]) => ({
                label,
                colour,
                value: split[field],
                text: `${split.estimated && split[field] > 0 ? "~" : ""}${time(split[field])}`,
              }))}
            />
          </section>
        )}
        {overview.kernels.length > 0 && (
          <section class="panel">
            <h2>
              Busiest kernels <a href={link("tables", { result })}>All tables</a>
            </h2>
            <Table
              label="Busiest kernels"
              columns={kernelColumns(result).slice(0, 3)}
              rows={overview.kernels.slice(0, 5)}
            />
          </section>
        )}
      </div>
    </div>
  );
}
