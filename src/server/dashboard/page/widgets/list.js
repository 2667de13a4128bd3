// What long lists share: a filter, pages, and rows that keep still under the pointer.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";

/** Whether the text has each word of the filter, in any case. */
export function matches(text, filter = "") {
  const lower = text.toLowerCase();
  return filter
    .toLowerCase()
    .split(/\s+/)
    .every((word) => lower.includes(word));
}

/** Changes what the user has chosen of a list, which then takes its proper order again. */
export const choose = (view, state, choices) => view.set(state, { page: 0, held: null, ...choices });

export function filterBox(view, state, what) {
  const oninput = (event) => choose(view, state, { filter: event.target.value });
  return h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter ${what}`,
    autocomplete: "off",
    oninput,
  });
}

/** The records of the chosen page, and the buttons that lead to the others. */
export function paged(view, state, records, size) {
  const page = Math.max(Math.min(state.page ?? 0, Math.ceil(records.length / size) - 1), 0);
  const [first, end] = [page * size, Math.min((page + 1) * size, records.length)];
  const go = (label, to, disabled) =>
    h("button", { disabled, onclick: () => choose(view, state, { page: to }) }, label);
  const place = h("span", {}, `${count(first + 1)}–${count(end)} of ${count(records.length)}`);
  const buttons = [go("Previous", page - 1, page === 0), go("Next", page + 1, end === records.length)];
  return [records.slice(first, end), records.length > size && h("div.foot", { "data-key": "pager" }, place, buttons)];
}

/**
 * While the pointer is over a list, each of the `shown` records keeps its place: one that has left `all` stays, with
 * `isGone`, and new ones come last. Also gives the attributes by which the list's element notices the pointer.
 */
export function steady(state, shown, all, keyOf) {
  let records = shown;
  if (state.isPointedAt && state.held) {
    const [current, held] = [new Map(all.map((one) => [keyOf(one), one])), new Set(state.held.map(keyOf))];
    const kept = state.held.map((old) => current.get(keyOf(old)) ?? { ...old, isGone: true });
    records = [...kept, ...shown.filter((one) => !held.has(keyOf(one)))];
  }
  state.held = records;
  // The element goes with its last record, and then hears no more of the pointer.
  if (records.length === 0) state.isPointedAt = false;
  const pointing = {
    onpointerenter: () => (state.isPointedAt = true),
    onpointerleave: () => (state.isPointedAt = false),
  };
  return [records, pointing];
}
