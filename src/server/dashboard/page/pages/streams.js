import { consoleButton } from "../console/editor.js";
import { ago, count, counted, duration } from "../core/format.js";
import { quoteName, rowsOf, shortName } from "../core/names.js";
import { server } from "../core/server.js";
import { query } from "../core/sql.js";
import { column, figure, grid, linked, moment, prose } from "../widgets/grid.js";
import { aside, badge, link, missing, tile, tiles, title, tools } from "../widgets/pieces.js";
import { problemsCard, problemsOf } from "./problems.js";

export const STREAMS = "FROM information_schema.stream_status ORDER BY db_name, stream_name";

/** A reader that keeps up is still a moment behind. */
const GRACE_SECONDS = 5;

export function streamStatus(stream) {
  if (stream.lag_seconds === null) return stream.is_stale ? "stale" : "failed";
  return stream.lag_seconds > GRACE_SECONDS ? "behind" : "current";
}

const timeLeft = (stream) => (stream.stale_after == null ? null : stream.stale_after - server.now);
const lagMillis = (stream) => (stream.lag_transactions > 0 ? stream.lag_seconds * 1000 : null);

export function lagOf(stream) {
  if (stream.lag_seconds === null) return stream.is_stale ? "has lost changes" : "its table cannot be read";
  if (stream.lag_transactions === 0) return "no lag";
  return `${counted(stream.lag_transactions, "commit")} · ${duration(lagMillis(stream))} behind`;
}

export function stalenessOf(stream) {
  if (stream.stale_reason) return stream.stale_reason;
  return stream.stale_after == null ? "not going stale" : `stale in ${duration(timeLeft(stream))}`;
}

const COLUMNS = [
  linked("Stream", "streams", "db_name", "stream_name"),
  column("Status", streamStatus, badge),
  linked("Table", "tables", "table_db", "table_name"),
  column("Type", "consume_type"),
  figure("Unread commits", "lag_transactions"),
  figure("Their rows", "lag_rows"),
  figure("Behind by", lagMillis, duration),
  figure("Stale in", timeLeft, duration),
  moment("Last read", "last_consumption_time"),
  prose("Trouble", "stale_reason"),
];

export const streams = {
  title: "Streams",
  load: (_, signal) => query({ rows: STREAMS }, signal),
  draw: ({ rows }, view) => [
    title("Streams"),
    grid(view, "All streams", rows, COLUMNS, { none: "There are none. CREATE STREAM makes one." }),
  ],
};

export const stream = {
  title: "Streams",
  load: ([db, name], signal) => query({ found: `FROM (${STREAMS}) WHERE ${rowsOf("stream", db, name)}` }, signal),
  draw({ found }, view) {
    const [[facts], [db, name]] = [found, view.names];
    if (!facts) return missing("stream", found);
    const source = aside(`${facts.consume_type} stream on `, link("tables", facts.table_db, facts.table_name));
    const look = consoleButton("Query its changes", `SELECT * FROM ${quoteName(db, name)} LIMIT 100`);
    return [
      title(shortName(db, name), badge(streamStatus(facts)), source, tools(look)),
      problemsCard(view, problemsOf(view, ["stream"], db, name)),
      tiles(
        tile("Unread commits", count(facts.lag_transactions), facts.lag_rows != null && counted(facts.lag_rows, "row")),
        tile("Behind by", duration(lagMillis(facts)), stalenessOf(facts)),
        tile("Last read", ago(facts.last_consumption_time)),
      ),
    ];
  },
};
