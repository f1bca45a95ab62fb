import type { JSX } from "preact";
import { useData } from "../api";
import type { Listing, Session } from "../data";
import { Empty, Pending } from "../parts/states";
import { type Column, Table } from "../parts/table";
import { link } from "../route";
import { count, time } from "../text";

function ending(row: Listing): string {
  if (row.error) return "unreadable";
  if (row.attached_pid != null) return "attached";
  if (row.signal != null) return `signal ${row.signal}`;
  if (row.exit_status != null) return `exit ${row.exit_status}`;
  return row.ranks ? "–" : "not ended";
}

const columns: Column<Listing>[] = [
  {
    title: "Result",
    value: (row) => row.name,
    show: (row) => <a href={link("overview", { result: row.name })}>{row.name}</a>,
  },
  {
    title: "Command",
    value: (row) => row.error ?? row.command?.join(" "),
    show: (row) => row.error ?? <code class="command">{row.command?.join(" ")}</code>,
  },
  { title: "Host", value: (row) => row.host },
  { title: "Ending", value: ending },
  { title: "Ranks", value: (row) => row.ranks || null, format: count },
  { title: "Elapsed", value: (row) => row.elapsed_ns, format: time },
  {
    title: "Started",
    value: (row) => row.start_unix_ms,
    format: (ms) => new Date(ms).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  },
];

export function ResultsView({ session }: { session: Session }): JSX.Element {
  const results = useData<Listing[]>("results");
  if (!results.value) return <Pending state={results} />;
  return (
    <div class="page">
      <h1>Results</h1>
      <p class="lead">
        In {session.directory} on {session.host}
      </p>
      <section class="panel">
        {results.value.length > 0 ? (
          <Table label="Results" columns={columns} rows={results.value} sortBy="Started" />
        ) : (
          <Empty title="There is no result here yet">
            <p>Make one in that folder, and load this page again:</p>
            <pre>gpuwhy ./app</pre>
          </Empty>
        )}
      </section>
    </div>
  );
}
