// Dynamic tables: their graph, from the tables that they read on the left, and their refreshes.

import { h } from "./dom.js";
import { Drawing, ROW, keyOf } from "./drawing.js";
import { ago, bytes, duration, shortName } from "./format.js";
import { query, quoteName, quoteText, server } from "./sql.js";
import {
  action,
  address,
  badge,
  card,
  column,
  empty,
  figure,
  grid,
  link,
  linked,
  moment,
  problem,
  prose,
  tile,
  tiles,
  title,
} from "./widgets.js";

export const GRAPH = {
  dynamic: "FROM information_schema.dynamic_tables ORDER BY db_name, table_name",
  reads: "FROM information_schema.dynamic_table_sources ORDER BY ALL",
};
const refreshesQuery = (where) =>
  `FROM information_schema.dynamic_table_refreshes WHERE ${where} ORDER BY start_time DESC LIMIT 200`;

/** How long after a refresh its lines still move. */
const RECENT = 10_000;

const lagOf = (table) => (table.lag_seconds > 0 ? `${duration(table.lag_seconds * 1000)} behind` : "no lag");
const seconds = (time) => duration(time * 1000);

function boxOf({ db, name, table, isDropped }) {
  if (!table) {
    const box = { href: address("tables", db, name), name: shortName(db, name), status: "table" };
    return isDropped ? { name: box.name, status: "missing", headline: "It has been dropped." } : box;
  }
  return {
    href: address("dynamic", db, name),
    name: shortName(db, name),
    status: table.state,
    headline: `${lagOf(table)} · ${table.refresh_mode.toLowerCase()}`,
    detail: table.error ?? `refreshed ${ago(table.data_time)}, in ${seconds(table.refresh_seconds)}`,
  };
}

/** Each table once, in lists by how many dynamic tables lie on the longest way to it. */
function levelsOf({ dynamic, reads }) {
  const nodes = new Map();
  const nodeOf = (db, name) => {
    if (!nodes.has(keyOf(db, name))) nodes.set(keyOf(db, name), { db, name, sources: [] });
    return nodes.get(keyOf(db, name));
  };
  for (const table of dynamic) nodeOf(table.db_name, table.table_name).table = table;
  for (const read of reads) {
    const source = nodeOf(read.source_db_name, read.source_name);
    source.isDropped = read.latest_transaction_id === null;
    nodeOf(read.db_name, read.table_name).sources.push(source);
  }
  const levels = [[]];
  const place = (node) => {
    if (node.level !== undefined) return node.level;
    // Renames can close a cycle, which fails its refreshes and must not stop the drawing.
    node.level = 0;
    node.level = node.table ? 1 + Math.max(0, ...node.sources.map(place)) : 0;
    (levels[node.level] ??= []).push(node);
    return node.level;
  };
  nodes.forEach(place);
  return Array.from(levels, (level) => level ?? []);
}

export function graphCard(data) {
  if (data.dynamic.length === 0) return null;
  const levels = levelsOf(data);
  const drawing = new Drawing(levels.map((_, level) => (level === 0 ? "Sources" : `Level ${level}`)));
  const [top, all] = [30, levels.flat()];
  levels.forEach((level, place) =>
    level.forEach((node, row) => (node.box = drawing.put(place, top + ROW * (row + 0.5), boxOf(node)))),
  );
  for (const { box, level, sources, table } of all) {
    const moves = table && server.now - table.data_time < RECENT ? 1 : 0;
    for (const source of sources) {
      if (source.level >= level - 1) drawing.join(source.box, box, moves);
      else drawing.joinAround(source.box, box, box.y + ROW / 2, moves);
    }
  }
  return card("Graph of dynamic tables", drawing.finish(top + 6 + ROW * Math.max(...levels.map((level) => level.length))));
}

const TABLE_COLUMNS = [
  linked("Dynamic table", "dynamic", "db_name", "table_name"),
  column("State", "state", badge),
  figure("Behind by", (table) => table.lag_seconds || null, (lag) => duration(lag && lag * 1000)),
  column("Schedule", (table) => table.schedule.toLowerCase()),
  column("Refreshes", (table) => table.refresh_mode.toLowerCase()),
  moment("Equals its query as of", "data_time"),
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
  load: (_, signal) => query({ ...GRAPH, refreshes: refreshesQuery("true") }, signal),
  draw: (data, view) => [
    h("div", {}, graphCard(data)),
    grid(view, "Dynamic tables", data.dynamic, TABLE_COLUMNS, { none: "There are none. CREATE DYNAMIC TABLE makes one." }),
    data.dynamic.length > 0 && grid(view, "Refreshes", data.refreshes, [TABLE_COLUMNS[0], ...REFRESH_COLUMNS], { size: 20 }),
  ],
};

function suspendButton(table, view) {
  const label = table.state === "SUSPENDED" ? "Resume" : "Suspend";
  return action(view, label, `ALTER DYNAMIC TABLE ${quoteName(table.db_name, table.table_name)} ${label}`);
}

export const dynamicTable = {
  load([db, name], signal) {
    const own = `db_name = ${quoteText(db)} AND table_name = ${quoteText(name)}`;
    const from = (table) => `FROM information_schema.${table} WHERE ${own}`;
    return query({ found: from("dynamic_tables"), reads: from("dynamic_table_sources"), refreshes: refreshesQuery(own) }, signal);
  },

  draw({ found: [table], reads, refreshes }, view) {
    if (!table) return empty("There is no such dynamic table.");
    const rows = h("span.aside", {}, "its table: ", link("tables", table.db_name, table.table_name));
    return [
      title(shortName(table.db_name, table.table_name), badge(table.state), rows, suspendButton(table, view)),
      h("div", {}, problem(table.error)),
      tiles(
        tile("Lag", lagOf(table), table.schedule.toLowerCase()),
        tile("Last refresh", ago(table.data_time), `took ${seconds(table.refresh_seconds)}`),
        tile("Refreshes", table.refresh_mode.toLowerCase(), table.reason ?? `${bytes(table.state_bytes)} of state`),
      ),
      card("Query", h("pre", {}, table.query), h("span.aside", {}, `virtual cluster ${table.virtual_cluster}`)),
      grid(view, "Sources", reads, SOURCE_COLUMNS),
      grid(view, "Refreshes", refreshes, REFRESH_COLUMNS, { size: 20 }),
    ];
  },
};
