import { bytes, rate } from "../core/format.js";
import { keyOf } from "../core/names.js";
import { query } from "../core/sql.js";
import { column, figure, grid, linked, prose } from "../widgets/grid.js";
import { badge, title } from "../widgets/pieces.js";
import { VIEW_NAMES } from "../widgets/search.js";
import { problemsBadge, problemsOf } from "./problems.js";

export const TABLES = `
  SELECT t.*, coalesce(w.written, 0) AS rows_last_minute
  FROM information_schema.table_optimizing t LEFT JOIN (
    SELECT db_name, table_name, sum(row_count) AS written FROM information_schema.table_metrics
    WHERE kind = 'commit' AND event_time > now() - INTERVAL 1 MINUTE GROUP BY ALL
  ) w USING (db_name, table_name) ORDER BY db_name, table_name`;

export const foldedRows = (table) => (table.stored_rows === null ? null : table.stored_rows - table.dead_rows);
export const problemsOfTable = (view, db, name) => problemsOf(view, ["table", "dynamic table"], db, name);

export const tables = {
  title: "Tables",
  load: (_, signal) => query({ rows: TABLES, views: VIEW_NAMES }, signal),
  draw({ rows, views }, view) {
    const standing = (status, table) => [
      badge(status),
      problemsBadge(problemsOfTable(view, table.db_name, table.table_name)),
    ];
    const columns = [
      linked("Table", "tables", "db_name", "table_name"),
      column("Upkeep", "status", standing),
      prose("Why", (table) => table.last_error ?? table.reason),
      figure("Written", "rows_last_minute", rate),
      figure("To fold", "pending_transactions"),
      figure("Folded rows", foldedRows),
      figure("Size", "data_bytes", bytes),
    ];
    return [
      title("Tables"),
      grid(view, "All tables", rows, columns, {
        none: "There are none yet.",
        key: (one) => keyOf(one.db_name, one.table_name),
      }),
      views.length > 0 && grid(view, "Views", views, [linked("View", "tables", "db_name", "name")], { size: 10 }),
    ];
  },
};
