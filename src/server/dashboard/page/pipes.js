import { h } from "./dom.js";
import { NONE, ago, bytes, compact, count, duration, rate, shortName } from "./format.js";
import { query, quoteName, quoteText } from "./sql.js";
import {
  action,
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

const MOST_ROWS = 1000;
const ASK_BROKERS_EVERY = 15_000;

const WITH_LAGS = `SELECT pipes.*, mirrors.table_db IS NOT NULL AS is_mirror, lag_seconds, retained_log_bytes
  FROM information_schema.pipes LEFT JOIN information_schema.mirrors USING (db_name, pipe_name)`;
export const PIPES = `FROM (${WITH_LAGS}) ORDER BY db_name, pipe_name`;

const endOf = (kind, db, name) =>
  kind === "topic" ? name.replace("kafka:", "topic ") : `${kind} ${shortName(db, name)}`;
export const inputOf = (pipe) => endOf(pipe.input_kind, pipe.input_db, pipe.input_name);
export const outputOf = (pipe) => endOf(pipe.output_kind, pipe.output_db, pipe.output_name);

const kafkaLags = new Map();
let askingBrokers = false;

/** That of a mirror, or what the brokers last told. They may be slow, so they are asked in the background. */
export function inputLagOf(pipe) {
  if (pipe.lag_seconds != null) return `${duration(1000 * pipe.lag_seconds)} behind`;
  if (pipe.input_kind !== "topic") return null;
  const name = quoteName(pipe.db_name, pipe.pipe_name);
  if (!kafkaLags.has(name)) kafkaLags.set(name, { due: 0 });
  kafkaLags.get(name).shown = true;
  askBrokers();
  return kafkaLags.get(name).text;
}

async function askBrokers() {
  if (askingBrokers) return;
  askingBrokers = true;
  for (const [name, lag] of kafkaLags) {
    if (!lag.shown || lag.due > Date.now()) continue;
    const { facts } = await query({ facts: `DESC PIPE ${name}` }).catch(() => ({ facts: [] }));
    const [, latency] = facts.map(Object.values).find(([fact]) => fact === "pipe_latency") ?? [];
    const unread = JSON.parse(latency ?? "{}").kafka?.offsetLag ?? -1;
    Object.assign(lag, { text: unread < 0 ? "lag unknown" : `${compact(unread)} unread`, shown: false });
    lag.due = Date.now() + ASK_BROKERS_EVERY;
  }
  askingBrokers = false;
}

function pauseButton(pipe, view) {
  const pause = ["RUNNING", "BLOCKED"].includes(pipe.status);
  const change = `ALTER PIPE ${quoteName(pipe.db_name, pipe.pipe_name)} SET PIPE_EXECUTION_PAUSED = ${pause}`;
  return action(view, pause ? "Pause" : "Resume", change);
}

const output = (pipe) =>
  pipe.output_kind === "table" ? link("tables", pipe.output_db, pipe.output_name) : outputOf(pipe);

export const pipes = {
  load: (_, signal) => query({ rows: PIPES }, signal),
  draw({ rows }, view) {
    const columns = [
      linked("Pipe", "pipes", "db_name", "pipe_name"),
      column("Status", "status", badge),
      column("From", inputOf, (text, pipe) => [text, inputLagOf(pipe)].filter(Boolean).join(" · "), "name"),
      column("To", outputOf, (_, pipe) => output(pipe), "name"),
      figure("Rate", "rows_last_minute", rate),
      moment("Last batch", "last_batch_time"),
      prose("Error", "last_error"),
      figure(
        "",
        () => null,
        (_, pipe) => pauseButton(pipe, view),
      ),
    ];
    return grid(view, "Pipes", rows, columns, { none: "There are no pipes. CREATE PIPE makes one." });
  },
};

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
    badRows: `SELECT * REPLACE (left(raw, 500) AS raw), ${file}
              FROM load_errors(${table}) WHERE ${own} AND line IS NOT NULL LIMIT ${MOST_ROWS}`,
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

const progressOf = ({ rows_copied, rows_estimated }) =>
  rows_copied == null ? NONE : `${count(rows_copied)} of about ${compact(Math.max(rows_copied, rows_estimated))}`;
const MIRRORED_COLUMNS = [
  linked("Table", "tables", "table_db", "table_name"),
  column("Source table", "source_table", undefined, "name"),
  column("Phase", "phase", badge),
  figure("Rows copied", "rows_copied", (_, table) => progressOf(table)),
  prose("Detail", "detail"),
];

function mirrorTiles({ lag_seconds, retained_log_bytes }, tables) {
  const streaming = tables.filter((table) => table.phase === "STREAMING").length;
  const kept = retained_log_bytes == null ? "" : `the source keeps ${bytes(retained_log_bytes)} of log`;
  return [
    tile("Lag", lag_seconds == null ? NONE : duration(1000 * lag_seconds), kept),
    tile("Tables", count(tables.length), `${count(streaming)} streaming`),
  ];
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
  async load([db, name], signal) {
    const own = `db_name = ${quoteText(db)} AND pipe_name = ${quoteText(name)}`;
    const {
      found: [facts],
    } = await query({ found: `FROM (${WITH_LAGS}) WHERE ${own}` }, signal);
    if (facts?.is_mirror) {
      return { facts, ...(await query({ mirrored: `FROM information_schema.mirror_tables WHERE ${own}` }, signal)) };
    }
    if (facts?.output_kind !== "table" || facts.input_kind === "stream") return { facts };
    // A pipe whose table is gone can still be looked at, and paused.
    return { facts, ...(await query(ledgerQueries(facts), signal).catch((error) => ({ trouble: error.message }))) };
  },

  draw({ facts, trouble, totals, loaded, rejected, badRows, mirrored }, view) {
    if (!facts) return empty("There is no such pipe.");
    const files = totals && facts.input_kind === "volume";
    const route = h("span.aside", {}, inputOf(facts), " → ", output(facts));
    const size = 10;
    return [
      title(shortName(facts.db_name, facts.pipe_name), badge(facts.status), route, pauseButton(facts, view)),
      h("div", {}, problem(facts.last_error), problem(trouble)),
      tiles(
        tile(
          "Rate",
          rate(facts.rows_last_minute),
          (!facts.is_mirror && inputLagOf(facts)) || `${bytes(facts.bytes_last_minute)} in the last minute`,
        ),
        tile("Last batch", ago(facts.last_batch_time), `${count(facts.failures_in_a_row)} failed in a row`),
        files && ledgerTiles(totals),
        mirrored && mirrorTiles(facts, mirrored),
      ),
      mirrored && grid(view, "Mirrored tables", mirrored, MIRRORED_COLUMNS),
      card("Statement", h("pre", {}, facts.statement), h("span.aside", {}, `virtual cluster ${facts.virtual_cluster}`)),
      files && grid(view, "Rejected files", rejected, REJECTED_COLUMNS, { size }),
      badRows && grid(view, "Rejected rows", badRows, BAD_ROW_COLUMNS, { size }),
      files && grid(view, "Loaded files", loaded, LOADED_COLUMNS, { size }),
    ];
  },
};
