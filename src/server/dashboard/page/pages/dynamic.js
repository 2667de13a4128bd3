// Dynamic tables: their state, their lag and their refreshes.

import { h } from "../core/dom.js";
import { ago, bytes, seconds } from "../core/format.js";
import { address, keyOf, quoteName, rowsOf, shortName } from "../core/names.js";
import { query } from "../core/sql.js";
import { action } from "../widgets/controls.js";
import { column, figure, grid, linked, moment, prose } from "../widgets/grid.js";
import { aside, badge, card, missing, tile, tiles, title, tools } from "../widgets/pieces.js";
import { GRAPH, dynamicLagOf, graphCard } from "./graph.js";
import { problemsCard, problemsOf } from "./problems.js";

const refreshesQuery = (where) =>
  `FROM information_schema.dynamic_table_refreshes WHERE ${where} ORDER BY start_time DESC LIMIT 200`;

const TABLE_COLUMNS = [
  linked("Dynamic table", "dynamic", "db_name", "table_name"),
  column("State", "state", badge),
  figure("Lag", "lag_seconds", (_, table) => dynamicLagOf(table)),
  column("Schedule", (table) => table.schedule.toLowerCase()),
  column("Refreshes", (table) => table.refresh_mode.toLowerCase()),
  moment("Current as of", "data_time"),
  prose("Why", (table) => table.error ?? table.reason),
];

const REFRESH_COLUMNS = [
  moment("Started", "start_time"),
  column("Outcome", "status", badge),
  column("Mode", (refresh) => refresh.mode?.toLowerCase()),
  figure("Rows added", "rows_added"),
  figure("Rows removed", "rows_removed"),
  figure("Took", "seconds", seconds),
  prose("Why", (refresh) => refresh.error ?? refresh.reason),
];

const SOURCE_COLUMNS = [
  linked("Source", "tables", "source_db_name", "source_name"),
  figure("Read through transaction", "transaction_id"),
  figure("Its latest", "latest_transaction_id"),
];

export const dynamicTables = {
  title: "Dynamic tables",
  load: (_, signal) => query({ ...GRAPH, refreshes: refreshesQuery("true") }, signal),
  draw: (data, view) => [
    title("Dynamic tables"),
    grid(view, "All dynamic tables", data.dynamic, TABLE_COLUMNS, {
      none: "There are none. CREATE DYNAMIC TABLE makes one.",
      key: (table) => keyOf(table.db_name, table.table_name),
    }),
    graphCard(data),
    data.dynamic.length > 0 &&
      grid(view, "Refreshes", data.refreshes, [TABLE_COLUMNS[0], ...REFRESH_COLUMNS], { size: 20 }),
  ],
};

function controls(table, view) {
  const [name, label] = [
    quoteName(table.db_name, table.table_name),
    table.state === "SUSPENDED" ? "Resume" : "Suspend",
  ];
  return tools(
    action(view, { label: "Refresh now", statement: `REFRESH DYNAMIC TABLE ${name}` }),
    action(view, { label, statement: `ALTER DYNAMIC TABLE ${name} ${label.toUpperCase()}` }),
  );
}

export const dynamicTable = {
  title: "Dynamic tables",
  load([db, name], signal) {
    const own = rowsOf("table", db, name);
    const from = (table) => `FROM information_schema.${table} WHERE ${own}`;
    return query(
      { found: from("dynamic_tables"), reads: from("dynamic_table_sources"), refreshes: refreshesQuery(own) },
      signal,
    );
  },

  draw({ found, reads, refreshes }, view) {
    const [[table], [db, name]] = [found, view.names];
    if (!table) return missing("dynamic table", found);
    const rows = h("a", { href: address("tables", db, name) }, "See its rows");
    return [
      title(shortName(db, name), badge(table.state), rows, controls(table, view)),
      problemsCard(view, problemsOf(view, ["dynamic table"], db, name)),
      tiles(
        tile("Lag", dynamicLagOf(table), table.schedule.toLowerCase()),
        tile("Last refresh", ago(table.data_time), `took ${seconds(table.refresh_seconds)}`),
        tile("Refreshes", table.refresh_mode.toLowerCase(), table.reason ?? `${bytes(table.state_bytes)} of state`),
      ),
      card(
        "Query",
        h("div.body", {}, h("pre.code", {}, table.query)),
        aside(`virtual cluster ${table.virtual_cluster}`),
      ),
      grid(view, "Sources", reads, SOURCE_COLUMNS),
      grid(view, "Refreshes", refreshes, REFRESH_COLUMNS, { size: 20 }),
    ];
  },
};
