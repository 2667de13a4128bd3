import { h } from "./dom.js";
import { shortName } from "./format.js";
import { column, grid, link, moment, prose } from "./widgets.js";

export const PROBLEMS = "FROM information_schema.problems";

const WARNINGS = ["file_skipped", "rows_rejected", "stream_nearly_stale"];

const kindBadge = (kind) => h(`span.badge.${WARNINGS.includes(kind) ? "warn" : "bad"}`, {}, kind.replaceAll("_", " "));
const nameOf = ({ db_name, object_name }) => (object_name == null ? "the lake" : shortName(db_name, object_name));

function sectionOf({ kind, db_name, object_name }, streams) {
  const isStream = streams.some((stream) => stream.db_name === db_name && stream.stream_name === object_name);
  if (kind === "outage") return isStream ? "streams" : "pipes";
  return { pipe: "pipes", stream: "streams", refresh: "dynamic", lag: "dynamic" }[kind.split("_")[0]] ?? "tables";
}

/** A card with the problems, if there are any. */
export function problemsCard(view, problems, streams = []) {
  const object = (name, problem) =>
    problem.object_name == null ? name : link(sectionOf(problem, streams), problem.db_name, problem.object_name);
  const columns = [
    column("Kind", "kind", kindBadge),
    column("Of", nameOf, object, "name"),
    moment("Since", "since"),
    prose("What happened", "message"),
    prose("Remedy", "remedy"),
  ];
  return problems.length > 0 && grid(view, "Problems", problems, columns, { size: 10 });
}
