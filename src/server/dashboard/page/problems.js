import { h } from "./dom.js";
import { shortName } from "./format.js";
import { column, grid, link, moment, prose } from "./widgets.js";

export const PROBLEMS = "FROM information_schema.problems";

const WARNINGS = ["file_skipped", "rows_rejected", "stream_nearly_stale"];

const kindBadge = (kind) => h(`span.badge.${WARNINGS.includes(kind) ? "warn" : "bad"}`, {}, kind.replaceAll("_", " "));
const nameOf = ({ db_name, object_name }) => (object_name == null ? "the lake" : shortName(db_name, object_name));

/** The section that shows a problem's object. A pipe and a table may have the same name, so the kind goes first. */
function sectionOf({ kind, db_name, object_name }, { pipes = [], streams = [] }) {
  const among = (records, name) => records.some((one) => one.db_name === db_name && one[name] === object_name);
  if (kind.startsWith("stream_")) return "streams";
  if (kind === "upkeep_failing") return "tables";
  if (among(pipes, "pipe_name")) return "pipes";
  return kind === "outage" && among(streams, "stream_name") ? "streams" : "tables";
}

/** A card with the problems, if there are any. `known` has the pipes and streams that they may be of. */
export function problemsCard(view, problems, known) {
  const object = (name, problem) =>
    problem.object_name == null ? name : link(sectionOf(problem, known), problem.db_name, problem.object_name);
  const columns = [
    column("Kind", "kind", kindBadge),
    column("Of", nameOf, object, "name"),
    moment("Since", "since"),
    prose("What happened", "message"),
    prose("Remedy", "remedy"),
  ];
  return problems.length > 0 && grid(view, "Problems", problems, columns, { size: 10 });
}
