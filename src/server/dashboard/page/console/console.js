import { h } from "../core/dom.js";
import { count, duration } from "../core/format.js";
import { quoteName, shortName } from "../core/names.js";
import { send } from "../core/server.js";
import { query } from "../core/sql.js";
import { filterBox, matches } from "../widgets/list.js";
import { card, empty, failure, title } from "../widgets/pieces.js";
import { TABLE_NAMES, VIEW_NAMES } from "../widgets/search.js";
import { valuesGrid } from "../widgets/values.js";
import { saveAsCsv } from "./csv.js";
import { editor, insertText, isDraftPrivate, rememberDraft, replaceText, select, textNow } from "./editor.js";
import { forgetHistory, recall } from "./memory.js";
import { placeOf } from "./place.js";

/** Two presses within this time, on the same text, are one. */
const DOUBLE_PRESS = 600;
const MOST_TABLES_SHOWN = 200;

// These outlive the page, so that a look at another loses no run.
const state = { pressedAt: -Infinity, runs: 0 };
let shownIn;

async function run({ timeStamp, detail }) {
  const script = textNow();
  const isRepeat = detail > 1 || (script === state.script && timeStamp - state.pressedAt < DOUBLE_PRESS);
  state.pressedAt = timeStamp;
  if (state.running || isRepeat || !script.trim()) return;
  const [running, start] = [new AbortController(), performance.now()];
  rememberDraft();
  shownIn.set(state, { script, running, answer: null, place: null, runs: state.runs + 1 });
  const answer = await send(script, running.signal).catch((error) => {
    const message = running.signal.aborted ? "Cancelled. What had been committed stays." : error.message;
    return { results: [], error: { message } };
  });
  const place = answer.error ? placeOf(script, answer.error) : null;
  shownIn.set(state, { running: null, answer, place, took: performance.now() - start });
}

function editorCard(view) {
  const hint = state.running ? "Running…" : state.answer ? `Took ${duration(state.took)}` : "Ctrl+Enter runs it";
  const foot = h(
    "div.foot",
    {},
    h("span", { role: "status" }, hint),
    h("button", { id: "cancel", hidden: !state.running, onclick: () => state.running?.abort() }, "Cancel"),
    h("button.primary", { id: "run", "aria-busy": Boolean(state.running) && "true", onclick: run }, "Run"),
  );
  const privacy =
    isDraftPrivate() && h("span.aside", { id: "private" }, "Not saved: it may hold a secret or personal data");
  return card("SQL", [editor(run, () => view.draw()), foot], privacy);
}

/** The line of the script with the place marked. */
function excerpt({ script, place }) {
  const { begin, end, line, column } = place;
  const before = script.slice(0, begin).split("\n").at(-1).slice(-80);
  const after = script.slice(end).split("\n")[0].slice(0, 80);
  const attributes = { id: "place", onclick: () => select(place) };
  return [
    h("pre.code", {}, before, h("mark", {}, script.slice(begin, end).slice(0, 400) || " "), after),
    h("button", attributes, `Go to line ${line}, column ${column}`),
  ];
}

function errorCard({ message }) {
  // The excerpt shows the same, with the script's own line number.
  const shown = state.place ? message.replace(/\s*\nLINE \d+: .*\n *\^\s*$/, "") : message;
  return h("div.stack.error", { "data-key": "error" }, failure(shown), state.place && excerpt(state));
}

function resultCard(result, number, view) {
  const { columns, rows, truncated, note } = result;
  if (columns.length === 0) return h("p.note", {}, note || "Done.");
  const onclick = ({ detail: clicks }) => clicks > 1 || saveAsCsv(result);
  const save = h("button", { onclick }, truncated ? "Save these rows as CSV" : "Save as CSV");
  const heading = `${count(rows.length)} ${rows.length === 1 ? "row" : "rows"}`;
  return [
    valuesGrid(view, heading, result, { beside: save, state: view.part(`${state.runs}/${number}`) }),
    note && h("p.note", {}, note),
  ];
}

function tablesCard(view, tables) {
  const part = view.part("tables");
  const kept = tables.filter(({ db_name, name }) => matches(shortName(db_name, name), part.filter));
  const entry = ({ db_name, name }) => {
    const quoted = db_name === "main" ? quoteName(name) : quoteName(db_name, name);
    const onclick = ({ detail }) =>
      detail > 1 || insertText(textNow().trim() ? quoted : `SELECT * FROM ${quoted} LIMIT 100`);
    return h("button.name", { "data-key": quoted, title: `Insert ${quoted}`, onclick }, shortName(db_name, name));
  };
  const rest = kept.length - MOST_TABLES_SHOWN;
  const body = [
    h("div.entries", { id: "tables" }, kept.slice(0, MOST_TABLES_SHOWN).map(entry)),
    kept.length === 0 && empty(tables.length > 0 ? "Nothing matches the filter." : "There are none yet."),
    rest > 0 && empty(`The filter finds ${count(rest)} more.`),
  ];
  return card("Tables", body, filterBox(view, part, "tables"));
}

function historyCard(view) {
  const { history } = recall();
  const redrawing = (change) => (event) => {
    if (event.detail <= 1) change();
    view.draw();
  };
  const entry = (text) =>
    h("button", { "data-key": text, title: text, onclick: redrawing(() => replaceText(text)) }, text);
  const body =
    history.length > 0
      ? h("div.entries", { id: "history" }, history.map(entry))
      : empty("What you run is listed here.");
  return card("History", body, history.length > 0 && h("button", { onclick: redrawing(forgetHistory) }, "Clear"));
}

export const sqlConsole = {
  title: "Console",
  load: (_, signal) => query({ tables: TABLE_NAMES, views: VIEW_NAMES }, signal),
  draw({ tables, views }, view) {
    shownIn = view;
    const { results = [], error } = state.answer ?? {};
    const outcome = [error && errorCard(error), results.map((result, i) => resultCard(result, i, view))];
    return [
      title("Console"),
      h(
        "div.console",
        {},
        h("div.stack", {}, editorCard(view), h("div.stack.results", { "data-key": state.runs }, outcome)),
        h("div.stack", {}, tablesCard(view, [...tables, ...views]), historyCard(view)),
      ),
    ];
  },
};
