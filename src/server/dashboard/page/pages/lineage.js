// What feeds a table, and what reads it.

import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { keyOf, quoteText, rowsOf } from "../core/names.js";
import { aside, badge, card, empty, link, pair } from "../widgets/pieces.js";
import { dynamicLagOf } from "./graph.js";
import { PIPES, inputOf, outputOf } from "./pipes.js";
import { lagOf, streamStatus } from "./streams.js";

export function lineageQueries(db, name) {
  const [inDb, named] = [quoteText(db), quoteText(name)];
  return {
    pipes: PIPES,
    mirrored: `FROM information_schema.mirror_tables WHERE table_db = ${inDb} AND table_name = ${named}`,
    streams: `FROM information_schema.stream_status WHERE table_db = ${inDb} AND table_name = ${named} ORDER BY ALL`,
    sources: `FROM information_schema.dynamic_table_sources WHERE ${rowsOf("table", db, name)} ORDER BY ALL`,
    readers: `FROM information_schema.dynamic_tables SEMI JOIN (
        FROM information_schema.dynamic_table_sources WHERE source_db_name = ${inDb} AND source_name = ${named}
      ) USING (db_name, table_name) ORDER BY db_name, table_name`,
    views: `FROM information_schema.view_sources
      WHERE source_db_name = ${inDb} AND source_name = ${named} ORDER BY ALL`,
    engines: `SELECT kind, source, sum(scans) AS scans, count(*) AS reports FROM information_schema.table_metrics
      WHERE ${rowsOf("table", db, name)} AND kind <> 'commit' GROUP BY ALL ORDER BY ALL`,
  };
}

const item = (what, status, detail) => h("li", {}, what, status && badge(status), aside(detail));
const pipeItem = (pipe, detail, status = pipe.status) =>
  item(link("pipes", pipe.db_name, pipe.pipe_name), status, detail);
const sourceItem = (one) => item(link("tables", one.source_db_name, one.source_name), null, "read by its query");
const list = (items, none) => (items.length > 0 ? h("ul.items", {}, items) : empty(none));

function feeders({ pipes, mirrored, sources, engines }, db, name) {
  const writes = (pipe) =>
    pipe.output_kind === "database"
      ? !pipe.is_mirror && keyOf(pipe.output_name) === keyOf(db)
      : pipe.output_kind === "table" && keyOf(pipe.output_db, pipe.output_name) === keyOf(db, name);
  return [
    ...pipes.filter(writes).map((pipe) => pipeItem(pipe, `pipe from ${inputOf(pipe)}`)),
    ...mirrored.map((one) => pipeItem(one, `mirror of ${one.source_table}`, one.phase)),
    ...sources.map(sourceItem),
    ...engines
      .filter((one) => one.kind !== "scan")
      .map((one) => item(one.source, null, `${counted(one.reports, "commit")} lately`)),
  ];
}

function consumers({ pipes, streams, readers, views, engines }) {
  const withPipes = (stream) => {
    const reads = (pipe) =>
      pipe.input_kind === "stream" &&
      keyOf(pipe.input_db, pipe.input_name) === keyOf(stream.db_name, stream.stream_name);
    return [
      item(link("streams", stream.db_name, stream.stream_name), streamStatus(stream), `stream, ${lagOf(stream)}`),
      ...pipes.filter(reads).map((pipe) => pipeItem(pipe, `pipe from that stream to ${outputOf(pipe)}`)),
    ];
  };
  const queries = ({ source, scans }) =>
    item(source === "moulin" ? "Queries" : source, null, `${counted(scans, "scan")} in the last day`);
  return [
    ...streams.flatMap(withPipes),
    ...readers.map((one) =>
      item(link("dynamic", one.db_name, one.table_name), one.state, `dynamic table, ${dynamicLagOf(one)}`),
    ),
    ...views.map((one) => item(link("tables", one.db_name, one.view_name), null, "view")),
    ...engines.filter((one) => one.kind === "scan").map(queries),
  ];
}

export function viewSources(sources) {
  const items = sources.filter((one) => one.source_name !== null).map(sourceItem);
  return card("Fed by", list(items, "It reads no table that you may see."));
}

export function lineage(data, view) {
  return pair(
    card("Fed by", list(feeders(data, ...view.names), "No pipe writes it. Statements may.")),
    card("Read by", list(consumers(data), "No stream, dynamic table or view reads it.")),
  );
}
