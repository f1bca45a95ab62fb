import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { count } from "../text";

export interface Column<Row> {
  title: string;
  value: (row: Row) => string | number | null | undefined;
  /** A column that has this holds figures. */
  format?: (value: number, row: Row) => string;
  show?: (row: Row) => ComponentChildren;
  /** Draws each figure against the greatest. */
  bar?: boolean;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  sortBy?: string;
  page?: number;
}

export function Table<Row>({ label, columns, rows, sortBy, page = 200 }: Props<Row>): JSX.Element {
  const [order, setOrder] = useState({ title: sortBy, rising: false });
  const [shown, setShown] = useState(page);
  const by = columns.find((column) => column.title === order.title);
  const sorted = [...rows];
  if (by) {
    sorted.sort((first, second) => {
      const [a, b] = [by.value(first), by.value(second)];
      if (a == null || b == null) return Number(a == null) - Number(b == null);
      const rise = by.format ? +a - +b : `${a}`.localeCompare(`${b}`, "en", { numeric: true });
      return order.rising ? rise : -rise;
    });
  }
  const greatest = columns.map((column) =>
    column.bar ? rows.reduce((most, row) => Math.max(most, Number(column.value(row))), 1) : 0,
  );
  const cell = (row: Row, column: Column<Row>, index: number): JSX.Element => {
    const value = column.value(row);
    if (!column.format) {
      return <td class={index === 0 ? "name" : ""}>{column.show?.(row) ?? value ?? "–"}</td>;
    }
    const share = column.bar ? `--share: ${(100 * Number(value)) / (greatest[index] ?? 1)}%` : "";
    return (
      <td class={column.bar ? "figure bar" : "figure"} style={share}>
        {typeof value === "number" ? column.format(value, row) : "–"}
      </td>
    );
  };
  const heading = (column: Column<Row>): JSX.Element => (
    <th
      scope="col"
      class={column.format ? "figure" : ""}
      aria-sort={column === by ? (order.rising ? "ascending" : "descending") : undefined}
    >
      <button
        onClick={() =>
          setOrder({ title: column.title, rising: column === by ? !order.rising : !column.format })
        }
      >
        {column.title}
      </button>
    </th>
  );
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {sorted.slice(0, shown).map((row) => (
            <tr>{columns.map((column, index) => cell(row, column, index))}</tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button class="more" onClick={() => setShown(shown + 500)}>
          Show more ({count(rows.length - shown)} left)
        </button>
      )}
    </div>
  );
}
