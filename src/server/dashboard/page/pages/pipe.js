// One pipe: its problems, and what it has loaded or is copying.

import { h } from "../core/dom.js";
import { NONE, ago, bytes, compact, count, rate, seconds } from "../core/format.js";
import { quoteName, quoteText, rowsOf, shortName } from "../core/names.js";
import { query } from "../core/sql.js";
import { column, figure, grid, linked, moment, prose } from "../widgets/grid.js";
import { aside, badge, card, failure, missing, tile, tiles, title, tools } from "../widgets/pieces.js";
import { PIPES, inputLagOf, inputOf, outputLink, pauseButton, phaseOf } from "./pipes.js";
import { problemsCard, problemsOfPipe } from "./problems.js";

const MOST_ROWS = 1000;

/** `table` is a text in SQL. */
export const rejectedRowsQuery = (table, file = "file_path AS file", own = "true") =>
  `SELECT * REPLACE (left(raw, 500) AS raw), ${file} FROM load_errors(${table})
   WHERE ${own} AND line IS NOT NULL LIMIT ${MOST_ROWS}`;

/** What a pipe's table has loaded from the pipe's volume, or from a topic. */
function ledgerQueries(pipe) {
  const table = quoteText(quoteName(pipe.output_db, pipe.output_name));
  const folder = quoteText(pipe.volume_url ? `${pipe.volume_url}/` : "");
  const own = pipe.volume_url ? `starts_with(file_path, ${folder})` : "starts_with(file_path, 'kafka://')";
  const file = `substr(file_path, length(${folder}) + 1) AS file`;
  const loads = `SELECT *, ${file} FROM load_history(${table}) WHERE ${own}`;
  const newest = `ORDER BY last_copy_time DESC, file_path DESC LIMIT ${MOST_ROWS}`;
  return {
    totals: `SELECT count(*) FILTER (status = 'LOADED') AS loaded, count(*) FILTER (status <> 'LOADED') AS rejected,
                    coalesce(sum(rows_loaded), 0) AS rows_loaded, coalesce(sum(rows_rejected), 0) AS rows_rejected
             FROM (${loads})`,
    loaded: `${loads} AND status = 'LOADED' ${newest}`,
    rejected: `${loads} AND status <> 'LOADED' ${newest}`,
    badRows: rejectedRowsQuery(table, file, own),
  };
}

const FILE = column("File", "file", undefined, "name");
const LOADED_COLUMNS = [
  FILE,
  figure("Rows", "rows_loaded"),
  figure("Rejected rows", "rows_rejected"),
  figure("Size", "file_size", bytes),
  figure("Transaction", "transaction_id"),
  moment("Loaded", "last_copy_time"),
];
const REJECTED_COLUMNS = [
  FILE,
  column("Status", "status", badge),
  prose("Error", "first_error_message"),
  moment("Tried", "last_copy_time"),
];
const BAD_ROW_COLUMNS = [
  FILE,
  figure("Line", "line"),
  column("Column", "column_name"),
  prose("Error", "error"),
  column("Text", "raw", (raw) => h("code", {}, raw), "prose"),
];

export const rejectedRowsCard = (view, rows) => grid(view, "Rejected rows", rows, BAD_ROW_COLUMNS, { size: 10 });

const progressOf = ({ rows_copied, rows_estimated }) =>
  rows_copied == null ? NONE : `${count(rows_copied)} of about ${compact(Math.max(rows_copied, rows_estimated))}`;
const MIRRORED_COLUMNS = [
  linked("Table", "tables", "table_db", "table_name"),
  column("Source table", "source_table", undefined, "name"),
  column("Phase", "phase", badge),
  figure("Rows copied", "rows_copied", (_, table) => progressOf(table)),
  prose("Detail", "detail"),
];

function mirrorTiles(pipe) {
  const kept = pipe.retained_log_bytes != null && `the source keeps ${bytes(pipe.retained_log_bytes)} of log`;
  const [phase, progress = `${count(pipe.streaming ?? 0)} streaming`] = phaseOf(pipe).split(", ");
  return [tile("Phase", phase, progress), tile("Lag", seconds(pipe.lag_seconds), kept)];
}

function ledgerTiles([{ loaded, rejected, rows_loaded, rows_rejected }]) {
  return [
    tile("Loaded files", count(loaded), `${count(rows_loaded)} rows`),
    tile(
      "Rejected files",
      count(rejected),
      `and ${count(rows_rejected)} rows of other files`,
      rows_rejected > 0 ? "bad" : "calm",
    ),
  ];
}

export const pipe = {
  title: "Pipes",
  async load([db, name], signal, view) {
    const own = rowsOf("pipe", db, name);
    const { found } = await query({ found: `FROM (${PIPES}) WHERE ${own}` }, signal);
    const [facts] = found;
    if (facts?.is_mirror) {
      return { found, ...(await query({ mirrored: `FROM information_schema.mirror_tables WHERE ${own}` }, signal)) };
    }
    if (facts?.output_kind !== "table" || facts.input_kind === "stream") return { found };
    // The table may be gone, not made yet, or not the user's to read. The pipe can still be looked at, and paused.
    const ofOutput = rowsOf("table", facts.output_db, facts.output_name);
    const { output } = await query({ output: `FROM information_schema.table_optimizing WHERE ${ofOutput}` }, signal);
    if (output[0]?.data_files == null) return { found };
    const signs = [facts.status, facts.last_batch_time, facts.last_error, view.state.problems.length];
    return { found, ...(await view.whenChanged(signs, ledgerQueries(facts))) };
  },

  draw({ found, totals, loaded, rejected, badRows, mirrored }, view) {
    const [facts] = found;
    if (!facts) return missing("pipe", found);
    const files = totals?.length > 0 && facts.input_kind === "volume";
    const route = aside(inputOf(facts), " → ", outputLink(facts));
    const problems = problemsOfPipe(view, facts);
    const intake = (!facts.is_mirror && inputLagOf(facts)) || `${bytes(facts.bytes_last_minute)} in the last minute`;
    const size = 10;
    return [
      title(shortName(facts.db_name, facts.pipe_name), badge(facts.status), route, tools(pauseButton(facts, view))),
      problemsCard(view, problems),
      problems.length === 0 && failure(facts.last_error),
      tiles(
        mirrored && mirrorTiles(facts),
        tile("Rate", rate(facts.rows_last_minute), intake),
        tile("Last batch", ago(facts.last_batch_time), `${count(facts.failures_in_a_row)} failed in a row`),
        files && ledgerTiles(totals),
      ),
      mirrored && grid(view, "Mirrored tables", mirrored, MIRRORED_COLUMNS),
      files && rejected.length > 0 && grid(view, "Rejected files", rejected, REJECTED_COLUMNS, { size }),
      badRows?.length > 0 && rejectedRowsCard(view, badRows),
      files && grid(view, "Loaded files", loaded, LOADED_COLUMNS, { size }),
      card(
        "Statement",
        h("div.body", {}, h("pre.code", {}, facts.statement)),
        aside(`virtual cluster ${facts.virtual_cluster}`),
      ),
    ];
  },
};
