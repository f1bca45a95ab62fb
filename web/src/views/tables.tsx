import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Overview } from "../data";
import { Empty } from "../parts/states";
import { type Column, Table } from "../parts/table";
import { link } from "../route";
import { count } from "../text";
import * as columns from "./columns";

interface Tab {
  name: string;
  rows: number;
  whyEmpty: string;
  show: (filter: string) => JSX.Element;
}

function tab<Row>(name: string, rows: Row[], list: Column<Row>[], whyEmpty: string): Tab {
  const show = (filter: string): JSX.Element => {
    const kept = rows.filter((row) => `${list[0]?.value(row)}`.toLowerCase().includes(filter));
    if (kept.length === 0) return <Empty title="No row has that in its name" />;
    const sortBy = list.find((column) => column.bar)?.title;
    return <Table key={name} label={name} columns={list} rows={kept} sortBy={sortBy} />;
  };
  return { name, rows: rows.length, whyEmpty, show };
}

interface Props {
  overview: Overview;
  result: string;
  params: URLSearchParams;
}

export function TablesView({ overview, result, params }: Props): JSX.Element {
  const [filter, setFilter] = useState("");
  const hasCounters = overview.kernels.some((kernel) => kernel.counters);
  const ranks = overview.processes.filter((p) => p.rank !== null && p.kernel_launches > 0);
  const kernelColumns = [
    ...columns.kernelColumns(result),
    ...(hasCounters ? columns.counterColumns : []),
  ];
  const tabs = [
    tab("Kernels", overview.kernels, kernelColumns, "No kernel ran. The overview says why."),
    tab(
      "Transfers",
      overview.transfers,
      columns.transferColumns(result),
      "Nothing was copied to or from a device.",
    ),
    tab(
      "Calls",
      overview.api_calls,
      columns.callColumns(result),
      "The program called no GPU runtime.",
    ),
    tab(
      "Ranges",
      overview.ranges,
      columns.rangeColumns(result),
      "The program marked none, with NVTX or ITT.",
    ),
    ...(overview.target_constructs.length > 0
      ? [tab("OpenMP", overview.target_constructs, columns.constructColumns, "")]
      : []),
    ...(ranks.length > 0 ? [tab("Ranks", ranks, columns.processColumns, "")] : []),
    tab("Processes", overview.processes, columns.processColumns, "None was recorded."),
  ];
  const chosen = tabs.find(({ name }) => name === params.get("table")) ?? tabs[0];
  return (
    <div class="page wide">
      <div class="toolbar">
        <nav class="segments" aria-label="Tables">
          {tabs.map((one) => (
            <a
              href={link("tables", { result, table: one.name })}
              aria-current={one === chosen ? "page" : undefined}
            >
              {one.name} <small>{count(one.rows)}</small>
            </a>
          ))}
        </nav>
        <input
          type="search"
          placeholder="Filter by name"
          aria-label="Filter by name"
          value={filter}
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
      </div>
      <section class="panel">
        {chosen?.rows ? (
          chosen.show(filter.toLowerCase())
        ) : (
          <Empty title={`No ${chosen?.name.toLowerCase()}`}>
            <p>{chosen?.whyEmpty}</p>
          </Empty>
        )}
      </section>
      {chosen?.name !== "Ranks" && chosen?.name !== "Processes" && (
        <p class="hint-line">Times and counts are summed over all threads, queues and processes.</p>
      )}
      {overview.kernels.some((kernel) => kernel.estimated) && (
        <p class="hint-line">~ is estimated from the commands that were timed. Counts are exact.</p>
      )}
    </div>
  );
}
