// What needs a person, with the buttons that deal with it.

import { consoleButton } from "../console/editor.js";
import { h } from "../core/dom.js";
import { capitalized } from "../core/format.js";
import { keyOf, quoteName, shortName } from "../core/names.js";
import { visitor } from "../core/server.js";
import { command } from "../core/shell.js";
import { query } from "../core/sql.js";
import { action } from "../widgets/controls.js";
import { filterBox, matches, paged, steady } from "../widgets/list.js";
import { aside, card, empty, failure, link, pill, title, tools, when } from "../widgets/pieces.js";

const WARNINGS = ["file_skipped", "rows_rejected", "stream_nearly_stale"];
const OF_LOADS = ["file_failed", "file_skipped", "rows_rejected"];
const OF_MIRRORS = ["table_left_out", "source_table_dropped"];
const SECTIONS = { pipe: "pipes", stream: "streams", table: "tables", "dynamic table": "dynamic" };

const isWarning = ({ kind }) => WARNINGS.includes(kind);
const wordsOf = ({ kind }) => kind.replaceAll("_", " ");
const nameOf = ({ db_name, object_name }) => (object_name == null ? "the lake" : shortName(db_name, object_name));

/**
 * An object may have one problem of these kinds for each file, message, row or table. Counts of rows may grow, and a
 * file that is tried again may fail for another reason.
 */
function identityOf({ kind, db_name, object_name, message }) {
  const isOfPlace = ["pipe_blocked", "damaged", ...OF_LOADS, ...OF_MIRRORS].includes(kind);
  const changing = kind === "file_failed" ? / was not loaded: .*/s : /^\d+ rows? | (was|were) not/g;
  return JSON.stringify([kind, db_name, object_name, isOfPlace && message.replace(changing, "")]);
}

/** Those of the object, which is of one of the `types`. */
export function problemsOf(view, types, db, name) {
  const key = keyOf(db, name);
  return view.state.problems.filter(
    (one) => types.includes(one.object_type) && keyOf(one.db_name, one.object_name) === key,
  );
}

/** Also those that the lake lists under a table that the pipe loads, or under the stream that it reads. */
export function problemsOfPipe(view, pipe) {
  const isOfOutput = ({ kind, db_name, object_name }) =>
    pipe.output_kind === "database"
      ? [...OF_LOADS, ...OF_MIRRORS].includes(kind) && keyOf(db_name) === keyOf(pipe.output_name)
      : OF_LOADS.includes(kind) &&
        pipe.input_kind !== "stream" &&
        keyOf(db_name, object_name) === keyOf(pipe.output_db, pipe.output_name);
  const ofInput = pipe.input_kind === "stream" ? problemsOf(view, ["stream"], pipe.input_db, pipe.input_name) : [];
  return [
    ...new Set([
      ...problemsOf(view, ["pipe"], pipe.db_name, pipe.pipe_name),
      ...ofInput,
      ...view.state.problems.filter(isOfOutput),
    ]),
  ];
}

export function problemsBadge(found) {
  const text = `${found.length} ${found.length === 1 ? "problem" : "problems"}`;
  return found.length > 0 && pill(text, found.every(isWarning) ? "warn" : "bad");
}

/** A pipe that has moved on would apply the fix to its next message. */
async function checkStillThere(problem) {
  const { now } = await query({ now: "FROM information_schema.problems" });
  if (now.error) throw new Error(now.error);
  if (!now.some((one) => identityOf(one) === identityOf(problem)))
    throw new Error("That problem is over, so nothing was done.");
}

/** For a remedy that is to alter the object, which only a person can spell out. */
function lookAt({ kind, db_name, object_name, object_type }) {
  const mayNeedAltering = ["pipe_blocked", "pipe_invalid", "refresh_failed", "file_failed", "rows_rejected"].includes(
    kind,
  );
  if (!mayNeedAltering || !object_type) return null;
  return consoleButton(
    "Open in the console",
    `SHOW CREATE ${object_type.toUpperCase()} ${quoteName(db_name, object_name)}`,
  );
}

/** No statement mends damaged files, so this spells out the command that such a remedy names. */
const checkCommand = ({ remedy }) =>
  remedy.includes("moulin check") && visitor.is_admin && h("pre.code", {}, command("check"));

function entry(view, problem) {
  const { db_name, object_name, object_type, since, message, remedy, isGone } = problem;
  const tone = isGone ? "good" : isWarning(problem) ? "warn" : "bad";
  const object = object_type ? link(SECTIONS[object_type], db_name, object_name) : h("span.name", {}, nameOf(problem));
  const fixes = JSON.parse(problem.fixes).map((fix) => action(view, { ...fix, check: () => checkStillThere(problem) }));
  return h(
    `article.problem.${tone}`,
    { "data-key": identityOf(problem) },
    h(
      "h3",
      {},
      pill(isGone ? "resolved" : wordsOf(problem), tone),
      object,
      aside(object_type && `${object_type} · `, "began ", when(since)),
    ),
    h("p.message", {}, message),
    h("p.remedy", {}, capitalized(remedy)),
    // It keeps its height when it is over, so that the next does not move under the pointer.
    h(
      "div",
      { inert: isGone, class: isGone && "unseen" },
      fixes.length > 0 ? tools(fixes, lookAt(problem)) : checkCommand(problem),
    ),
  );
}

/** A card with the problems, the worst first. Nothing if there are none. */
export function problemsCard(view, found, { size = 5, heading = "Problems" } = {}) {
  if (view.state.problems.error) return failure(`The problems cannot be listed: ${view.state.problems.error}`);
  const state = view.part("problems");
  const kept = found.filter((one) => matches([wordsOf(one), nameOf(one), one.message].join("\n"), state.filter));
  const [page, pager] = paged(
    view,
    state,
    kept.toSorted((a, b) => isWarning(a) - isWarning(b)),
    size,
  );
  const [shown, pointing] = steady(state, page, found, identityOf);
  if (found.length + shown.length === 0) return null;
  const body = [
    h(
      "div",
      pointing,
      shown.map((one) => entry(view, one)),
    ),
    shown.length === 0 && empty("Nothing matches the filter."),
    pager,
  ];
  return card(heading, body, (found.length > size || Boolean(state.filter)) && filterBox(view, state, "problems"));
}

export const allProblems = (view, options) =>
  problemsCard(view, view.state.problems, options) ?? h("p.note", {}, "No problems. Nothing needs a person.");

export const problems = {
  title: "Problems",
  load: async () => ({}),
  draw: (_, view) => [
    title("Problems", aside("Each stays here until it has been dealt with.")),
    allProblems(view, { size: 25, heading: "The worst first" }),
  ],
};
