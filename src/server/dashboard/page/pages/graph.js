// Draws the dynamic tables, from the tables that they read on the left.

import { ago, seconds } from "../core/format.js";
import { address, keyOf, shortName } from "../core/names.js";
import { server } from "../core/server.js";
import { Drawing, ROW } from "../widgets/drawing.js";
import { card } from "../widgets/pieces.js";

export const GRAPH = {
  dynamic: "FROM information_schema.dynamic_tables ORDER BY db_name, table_name",
  reads: "FROM information_schema.dynamic_table_sources ORDER BY ALL",
};

/** How long after a refresh its lines still move. */
const RECENT = 10_000;

/** With more, the lines cannot be followed, and the list serves better. */
const MOST_DRAWN = 40;

export const dynamicLagOf = (table) => (table.lag_seconds > 0 ? `${seconds(table.lag_seconds)} behind` : "no lag");

function boxOf({ db, name, table, isDropped }) {
  if (!table) {
    const box = { href: address("tables", db, name), name: shortName(db, name), status: "table" };
    return isDropped ? { name: box.name, status: "missing", headline: "It has been dropped." } : box;
  }
  return {
    href: address("dynamic", db, name),
    name: shortName(db, name),
    status: table.state,
    headline: `${dynamicLagOf(table)} · ${table.refresh_mode.toLowerCase()}`,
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
  if (data.dynamic.length === 0 || data.dynamic.length > MOST_DRAWN) return null;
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
  return card(
    "Graph of dynamic tables",
    drawing.finish(top + 6 + ROW * Math.max(...levels.map((level) => level.length))),
  );
}
