// The small pieces that pages are made of.

import { h } from "../core/dom.js";
import { ago } from "../core/format.js";
import { address, shortName } from "../core/names.js";

const TONES = {
  good: ["running", "succeeded", "loaded", "current", "streaming", "active"],
  busy: ["waiting", "queued", "behind", "copying", "catching_up"],
  warn: ["paused", "skipped", "dropped", "suspended"],
  bad: ["failed", "load_failed", "blocked", "invalid", "stale", "left_out"],
};

export const toneOf = (status) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(status.toLowerCase())) ?? "calm";
export const pill = (text, tone) => h(`span.badge.${tone}`, {}, text);
export const badge = (status) => pill(status.toLowerCase().replaceAll("_", " "), toneOf(status));
export const link = (section, db, name) => h("a.name", { href: address(section, db, name) }, shortName(db, name));
export const when = (time) => h("span", { title: time == null ? null : new Date(time).toLocaleString() }, ago(time));
export const failure = (text) => text && h("p.failure", { role: "alert" }, text);
export const empty = (...words) => h("p.empty", {}, words);
export const aside = (...words) => h("span.aside", {}, words);
export const title = (text, ...beside) => h("div.title", { "data-key": "title" }, h("h1.name", {}, text), beside);
export const tools = (...all) => h("div.tools", {}, all);
export const tiles = (...all) => h("div.tiles", { "data-key": "tiles" }, all);
export const pair = (...both) => h("div.pair", { "data-key": "pair" }, both);

export function tile(label, value, detail, tone = "calm") {
  return h("div.tile", {}, h("span", {}, label), h("strong", {}, value), h(`small.${tone}`, {}, detail));
}

export function card(heading, body, ...beside) {
  return h("section.card", { "data-key": heading }, h("div.head", {}, h("h2", {}, heading), beside), body);
}

/** For the page of an object that was not among `found`. Nothing if the search itself failed. */
export function missing(noun, found) {
  return (
    !found.error && [title("Not found"), h("p.aside", {}, `There is no such ${noun}, or you have no grant on it.`)]
  );
}

export function meter(label, part, whole, text) {
  const width = whole > 0 ? Math.min((100 * part) / whole, 100) : 0;
  const bar = h("div.bar", {}, h("div", { style: `width: ${width}%` }));
  return h("div.meter", {}, h("span", {}, label), bar, h("span", {}, text));
}

/** `all` has the address and the label of each. */
export function tabs(all, current) {
  const tab = ([href, label]) => h("a", { href, "aria-current": label === current && "page" }, label);
  return h("nav.tabs", { "aria-label": "Parts of the page" }, all.map(tab));
}
