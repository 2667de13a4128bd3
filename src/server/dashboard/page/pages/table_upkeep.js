// A table's way from commits to few, large files: why it is or is not being worked on, and what has been done.

import { h } from "../core/dom.js";
import { bytes, compact, count, counted } from "../core/format.js";
import { quoteName, rowsOf } from "../core/names.js";
import { server } from "../core/server.js";
import { stepChart } from "../widgets/chart.js";
import { action } from "../widgets/controls.js";
import { column, figure, grid } from "../widgets/grid.js";
import { aside, badge, card, empty, failure, meter, pair, tile, tiles } from "../widgets/pieces.js";
import { foldedRows } from "./tables.js";
import { HISTORY_COLUMNS, historyQuery } from "./upkeep.js";

const MOST_BLOCKS = 120;

const FILE_COLUMNS = [
  column("File", "file_path", (path) => h("code", { title: path }, path.split("/").pop()), "name"),
  column("Holds", (file) => (file.content === 0 ? "data" : "deletes")),
  column("Partition", (file) => file.partition || null),
  figure("Rows", "record_count"),
  figure("Size", "file_size_in_bytes", bytes),
];

function standing(view, table) {
  const share = (part, whole) => `${compact(part)} of ${compact(whole)}`;
  const percent = (fraction) => `${Math.round(100 * fraction)}%`;
  const { small_files, data_files, dead_rows, stored_rows, quota_used, quota } = table;
  const optimize = `OPTIMIZE ${quoteName(table.db_name, table.table_name)}`;
  const body = h(
    "div.stack.body",
    {},
    h("p.reason", {}, table.reason),
    failure(table.last_error),
    meter("Small files", small_files, data_files, share(small_files, data_files)),
    meter("Dead rows", dead_rows, stored_rows, share(dead_rows, stored_rows)),
    meter("Quota used", quota_used, quota, `${percent(quota_used)} of ${percent(quota)}`),
  );
  const now = [
    action(view, { label: "Fold now", statement: optimize }),
    action(view, { label: "Merge now", statement: `${optimize} MAJOR` }),
  ];
  return card("Now", body, badge(table.status), now);
}

function backlog(points) {
  const label = "commits to fold";
  const body =
    points.length > 0 ? stepChart(points, server.now, label) : empty("Nothing was committed in the last hour.");
  return card("Backlog", body, aside(label));
}

/** A block for each commit that waits, and one for each file, as wide as its share of the bytes. */
function blocks({ pending_transactions }, files) {
  const row = (label, all, none) => [h("h3", {}, label), h("div.blocks", {}, all.length > 0 ? all : aside(none))];
  const commits = Array.from({ length: Math.min(pending_transactions, MOST_BLOCKS) }, () => h("i.commit.warn"));
  const block = ({ content, file_path, file_size_in_bytes: size }) =>
    h(content === 0 ? "i.file.busy" : "i.file.calm", {
      "data-key": file_path,
      style: `flex-grow: ${size}`,
      title: bytes(size),
    });
  const body = [
    row("A fold turns these commits into files", commits, "No commit waits."),
    row(
      "A merge turns small files into large ones, and drops the grey files of deletes",
      files.slice(0, MOST_BLOCKS).map(block),
      "There are no files yet.",
    ),
  ];
  const isCut = Math.max(pending_transactions, files.length) > MOST_BLOCKS;
  return card(
    "From commits to files",
    h("div.stack.body", {}, body),
    isCut && aside(`the first ${MOST_BLOCKS} of each`),
  );
}

export const tableUpkeep = {
  queries: (db, name) => ({
    history: historyQuery(rowsOf("table", db, name)),
    points: `SELECT max(event_time) AS time, max(pending_transactions) AS peak, min(pending_transactions) AS trough,
        arg_max(pending_transactions, event_time) AS level
      FROM information_schema.table_metrics WHERE kind = 'commit' AND ${rowsOf("table", db, name)}
      GROUP BY epoch_ms(event_time) // 1000 ORDER BY time`,
  }),

  listings: (db, name) => ({
    files: `FROM ${quoteName(db, `${name}$files`)} ORDER BY content, file_size_in_bytes DESC, file_path`,
  }),

  draw: ({ files, history, points }, view, facts) => [
    tiles(
      tile(
        "To fold",
        counted(facts.pending_transactions, "commit"),
        `${counted(facts.pending_rows, "row")} in ${counted(facts.pending_files, "file")}`,
      ),
      tile("Data files", count(facts.data_files), `and ${counted(facts.delete_files, "delete file")}`),
      tile("Folded rows", count(foldedRows(facts)), bytes(facts.data_bytes)),
      tile("Scans", count(facts.scans_last_hour), "in the last hour"),
    ),
    pair(standing(view, facts), backlog(points)),
    blocks(facts, files),
    grid(view, "Past tasks", history, HISTORY_COLUMNS, { none: "The server has not worked on it lately.", size: 10 }),
    grid(view, "Files", files, FILE_COLUMNS, { none: "The base store has no files yet.", size: 10 }),
  ],
};
