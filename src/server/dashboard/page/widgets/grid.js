// Records in a table that can be sorted and filtered, of which a page at a time is drawn.

import { h } from "../core/dom.js";
import { NONE, count } from "../core/format.js";
import { shortName } from "../core/names.js";
import { choose, filterBox, matches, paged, steady } from "./list.js";
import { card, empty, link, when } from "./pieces.js";

const PAGE_ROWS = 50;
const collator = new Intl.Collator("en");

// A column has a `label`, `value(record)` to sort and filter by, and `show(value, record)`.
export const column = (label, value, show = (shown) => shown ?? NONE, style = "") => ({
  label,
  value: typeof value === "function" ? value : (record) => record[value],
  show,
  style,
});
export const figure = (label, value, show = count) => column(label, value, show, "figure");
export const prose = (label, value) => column(label, value, (text) => text, "prose");
export const moment = (label, value) => column(label, value, when, "figure");
export const buttons = (show) =>
  column(
    "",
    () => null,
    (_, record) => (record.isGone ? "gone" : show(record)),
    "buttons",
  );

/** A link to the page of the object that the members `db` and `name` tell. */
export function linked(label, section, db, name) {
  const show = (_, record) => link(section, record[db], record[name]);
  return column(label, (record) => shortName(record[db], record[name]), show, "name");
}

function compare(a, b) {
  if (a == null || b == null) return (a != null) - (b != null);
  return typeof a === "string" ? collator.compare(a, b) : (a > b) - (a < b);
}

function arranged(records, columns, { filter, by, descending }) {
  const textOf = (record) => columns.map(({ value }) => value(record)).join("\n");
  const kept = filter ? records.filter((record) => matches(textOf(record), filter)) : records;
  if (!columns[by]) return kept;
  const { value, rank = value } = columns[by];
  const ranked = kept.map((record) => [rank(record), record]);
  return ranked.sort(([a], [b]) => compare(a, b) * (descending ? -1 : 1)).map(([, record]) => record);
}

function header(view, state, { label, detail, style }, i) {
  const descending = state.by === i ? !state.descending : style.includes("figure");
  const sorted = state.by === i && (state.descending ? "descending" : "ascending");
  const button = h("button", { onclick: () => choose(view, state, { by: i, descending }) }, label);
  return h(
    "th",
    { class: style, scope: "col", "aria-sort": sorted },
    label && button,
    detail && h("small", {}, detail),
  );
}

/**
 * A card with a grid. `none` is said if there are no records. A grid with buttons needs `key(record)`. On a phone each
 * record becomes a block, unless the grid `isWide`. Its `state` is by default kept under its heading.
 */
export function grid(view, heading, records, columns, options = {}) {
  const { none = "None.", size = PAGE_ROWS, key, isWide, beside, state = view.part(heading) } = options;
  const [page, pager] = paged(view, state, arranged(records, columns, state), size);
  const [shown, pointing] = key ? steady(state, page, records, key) : [page, {}];
  const row = (record) => {
    const cell = ({ label, value, show, style }) =>
      h("td", { class: style, "data-label": label }, show(value(record), record));
    return h("tr", { "data-key": key?.(record), class: record.isGone && "gone" }, columns.map(cell));
  };
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      columns.map((one, i) => header(view, state, one, i)),
    ),
  );
  const table = h(
    isWide ? "table" : "table.stacks",
    { "aria-label": heading },
    head,
    h("tbody", pointing, shown.map(row)),
  );
  const nothing = records.error ? "This could not be read." : records.length > 0 ? "Nothing matches the filter." : none;
  const body = [
    shown.length > 0 ? h("div.scroll", {}, table) : empty(nothing),
    pager,
    records.truncated && h("p.limit", {}, `The result was cut off after ${count(records.length)} rows.`),
  ];
  return card(heading, body, beside, (records.length > 10 || Boolean(state.filter)) && filterBox(view, state, heading));
}
