// The pieces that pages are made of. A `view` holds what the user has chosen on a page, and redraws it.

import { h } from "./dom.js";
import { NONE, ago, count, shortName } from "./format.js";
import { query, server } from "./sql.js";

const PAGE_ROWS = 50;
const TONES = {
  good: ["running", "succeeded", "succeed", "loaded", "current", "streaming", "active"],
  busy: ["waiting", "queued", "behind", "copying", "catching_up"],
  warn: ["paused", "skipped", "dropped", "suspended"],
  bad: ["failed", "load_failed", "blocked", "invalid", "stale", "left_out"],
};

export const toneOf = (status) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(status.toLowerCase())) ?? "calm";
export const badge = (status) => h(`span.badge.${toneOf(status)}`, {}, status.toLowerCase().replace("_", " "));
export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const link = (section, db, name) => h("a", { href: address(section, db, name) }, shortName(db, name));
export const when = (time) => h("span", { title: time == null ? null : new Date(time).toLocaleString() }, ago(time));
export const problem = (text) => text && h("p.problem", { role: "alert" }, text);
export const empty = (...words) => h("p.empty", {}, words);
export const title = (text, ...beside) => h("div.title", {}, h("h1", {}, text), beside);
export const tiles = (...all) => h("div.tiles", {}, all);

export function tile(label, value, detail, tone = "calm") {
  return h("div.tile", {}, h("span", {}, label), h("strong", {}, value), h(`small.${tone}`, {}, detail));
}

export function card(heading, body, ...tools) {
  return h("section.card", {}, h("div.head", {}, h("h2", {}, heading), tools), body);
}

/** A button that runs a statement which changes the lake. */
export function action(view, label, change) {
  const attributes = { disabled: server.readOnly, title: server.readOnly && "This token is read-only" };
  return h("button.action", { ...attributes, onclick: () => view.act(query({ change })) }, label);
}

export function meter(label, part, whole, text) {
  const width = whole > 0 ? Math.min((100 * part) / whole, 100) : 0;
  const bar = h("div.bar", {}, h("div", { style: `width: ${width}%` }));
  return h("div.meter", {}, h("span", {}, label), bar, h("span", {}, text));
}

export function filterBox(view, state) {
  const oninput = (event) => view.set(state, { filter: event.target.value.toLowerCase(), page: 0 });
  return h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput });
}

// A column of a grid has a `label`, `value(record)` to sort and filter by, and `show(value, record)`.
export const column = (label, value, show = (shown) => shown ?? NONE, style = "") => ({
  label,
  value: typeof value === "function" ? value : (record) => record[value],
  show,
  style,
});
export const figure = (label, value, show = count) => column(label, value, show, "figure");
export const prose = (label, value) => column(label, value, (text) => text ?? "", "prose");
export const moment = (label, value) => column(label, value, when, "figure");

/** A link to the page of the table or pipe that the members `db` and `name` tell. */
export function linked(label, section, db, name) {
  return column(
    label,
    (r) => shortName(r[db], r[name]),
    (_, r) => link(section, r[db], r[name]),
    "name",
  );
}

function arranged(records, columns, { filter, by, descending }) {
  const matches = (record) =>
    columns.some(({ value }) =>
      String(value(record) ?? "")
        .toLowerCase()
        .includes(filter),
    );
  const kept = filter ? records.filter(matches) : [...records];
  if (by == null) return kept;
  const { value } = columns[by];
  const order = (a, b) => (a === b ? 0 : a == null ? -1 : b == null ? 1 : (a > b) - (a < b));
  return kept.sort((a, b) => order(value(a), value(b)) * (descending ? -1 : 1));
}

function pager(view, state, page, size, total) {
  const go = (label, to, disabled) => h("button", { disabled, onclick: () => view.set(state, { page: to }) }, label);
  const last = Math.min((page + 1) * size, total);
  const place = h("span", {}, `${count(page * size + 1)}–${count(last)} of ${count(total)}`);
  return h("div.pager", {}, place, go("Previous", page - 1, page === 0), go("Next", page + 1, last === total));
}

/** A card with records that can be sorted and filtered, of which a page at a time is drawn. */
export function grid(view, heading, records, columns, { none = "None.", size = PAGE_ROWS } = {}) {
  const state = view.part(heading);
  const kept = arranged(records, columns, state);
  const page = Math.max(Math.min(state.page ?? 0, Math.ceil(kept.length / size) - 1), 0);
  const header = ({ label, style }, i) => {
    const descending = state.by === i ? !state.descending : style === "figure";
    const sorted = state.by === i && (state.descending ? "descending" : "ascending");
    const button = h("button", { onclick: () => view.set(state, { by: i, descending, page: 0 }) }, label);
    return h("th", { class: style, "aria-sort": sorted }, label && button);
  };
  const row = (record) =>
    h(
      "tr",
      {},
      columns.map(({ value, show, style }) => h("td", { class: style }, show(value(record), record))),
    );
  const rows = kept.slice(page * size, (page + 1) * size).map(row);
  const table = h("table", {}, h("thead", {}, h("tr", {}, columns.map(header))), h("tbody", {}, rows));
  const body = [
    rows.length > 0 ? h("div.scroll", {}, table) : empty(records.length > 0 ? "Nothing matches the filter." : none),
    kept.length > size && pager(view, state, page, size, kept.length),
    records.truncated && h("p.limit", {}, `The result was cut off after ${count(records.length)} rows.`),
  ];
  return card(heading, body, (records.length > 10 || Boolean(state.filter)) && filterBox(view, state));
}
