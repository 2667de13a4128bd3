// Shows the page that the address names, and keeps it fresh. A page has `load(names, signal)`, which gives its data,
// and `draw(data, view)`, which gives its elements.

import { sqlConsole } from "./console.js";
import { h, morph } from "./dom.js";
import { dynamicTable, dynamicTables } from "./dynamic.js";
import { clock } from "./format.js";
import { optimizers } from "./optimizers.js";
import { overview } from "./overview.js";
import { pipe, pipes } from "./pipes.js";
import { server } from "./sql.js";
import { streams } from "./streams.js";
import { table, tables } from "./tables.js";
import { problem } from "./widgets.js";

const LISTS = new Map(
  Object.entries({ "": overview, tables, dynamic: dynamicTables, pipes, streams, optimizers, sql: sqlConsole }),
);
const DETAILS = new Map(Object.entries({ tables: table, dynamic: dynamicTable, pipes: pipe }));
const LEAST_PAUSE = 2000;

const main = document.querySelector("main");

class View {
  #page;
  #names;
  #parts = new Map();
  #closing = new AbortController();
  #data;
  #loadError;
  #actionError;
  #timer;
  #round = 0;

  constructor(page, names) {
    [this.#page, this.#names] = [page, names];
  }

  /** The user's choices for one part of the page. */
  part(name) {
    if (!this.#parts.has(name)) this.#parts.set(name, {});
    return this.#parts.get(name);
  }

  set(part, choices) {
    Object.assign(part, choices);
    this.draw();
  }

  /** Shows the effect of a change, or its error. */
  async act(change) {
    this.#actionError = await change.then(
      () => null,
      (error) => error.message,
    );
    await this.refresh();
  }

  async refresh() {
    clearTimeout(this.#timer);
    const [round, start] = [++this.#round, performance.now()];
    const loaded = await this.#page.load(this.#names, this.#closing.signal).then(
      (data) => ({ data }),
      (error) => ({ data: this.#data, error: error.message }),
    );
    if (round !== this.#round || this.#closing.signal.aborted) return;
    [this.#data, this.#loadError] = [loaded.data, loaded.error];
    this.draw();
    // A slow server is asked less often, and a hidden page asks nothing.
    const pause = Math.max(LEAST_PAUSE, Math.min(10 * (performance.now() - start), 30_000));
    if (!this.#page.still || loaded.error) this.#timer = setTimeout(() => document.hidden || this.refresh(), pause);
  }

  draw() {
    if (this.#closing.signal.aborted) return;
    const errors = h("div", {}, problem(this.#loadError), problem(this.#actionError));
    morph(main, h("main", {}, errors, this.#data && this.#page.draw(this.#data, this)));
    const state = document.getElementById("state");
    state.className = this.#loadError ? "bad" : "good";
    state.textContent = `${server.readOnly ? "read-only · " : ""}as of ${clock(server.now)}`;
  }

  close() {
    clearTimeout(this.#timer);
    this.#closing.abort();
  }
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

let view;

function open() {
  const [section = "", ...names] = location.hash.slice(2).split("/").map(decoded);
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#/${section}` ? "page" : null;
  document.title = [names.join("."), section, "Moulin"].filter(Boolean).join(" · ");
  view?.close();
  main.replaceChildren();
  view = new View((names.length === 2 && DETAILS.get(section)) || LISTS.get(section) || overview, names);
  view.refresh();
}

addEventListener("hashchange", open);
document.addEventListener("visibilitychange", () => document.hidden || view.refresh());
open();
