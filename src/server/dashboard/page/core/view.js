// Keeps one page fresh. A page has a `title`; `load(names, signal, view)`, which gives its data; and
// `draw(data, view)`, which gives its elements.

import { guardingControls } from "../widgets/controls.js";
import { failure } from "../widgets/pieces.js";
import { h, morph } from "./dom.js";
import { server } from "./server.js";
import { query } from "./sql.js";

const [LEAST_PAUSE, LONGEST_PAUSE] = [2000, 30_000];
const PROBLEMS = "FROM information_schema.problems";

export class View {
  #main;
  #page;
  #onDraw;
  #parts = new Map();
  #closing = new AbortController();
  #data;
  #timer;
  #round = 0;
  #recorded;

  /** `state` has what every page knows: the lake's `problems`, and the `loadError` of the last refresh. */
  constructor(main, page, names, state, onDraw) {
    [this.#main, this.#page, this.#onDraw] = [main, page, onDraw];
    this.names = names;
    this.state = state ?? { problems: [] };
    main.replaceChildren();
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

  /** For statements that are too costly to repeat at each refresh. It has their `data` once they have run. */
  once(name, statements) {
    const part = this.part(name);
    part.again = async () => {
      part.isLoading = true;
      const data = await query(statements, this.#closing.signal).catch((error) =>
        Object.fromEntries(Object.keys(statements).map((key) => [key, Object.assign([], { error: error.message })])),
      );
      Object.assign(part, { data, isLoading: false, time: server.now });
      guardingControls(this.#main, () => this.draw());
    };
    if (!part.data && !part.isLoading) part.again();
    return part;
  }

  /**
   * As `query`, for statements on a table's own listings, which the history of queries records. They are repeated only
   * when `signs`, which are cheaper to watch, have changed, or the answer has grown old.
   */
  async whenChanged(signs, statements) {
    const key = JSON.stringify([signs, statements]);
    if (this.#recorded?.key !== key || server.now - this.#recorded.time > LONGEST_PAUSE) {
      this.#recorded = { key, time: server.now, data: await query(statements, this.#closing.signal) };
    }
    return this.#recorded.data;
  }

  /** Shows the effect of something that the user has done. */
  refreshAll() {
    this.#recorded = null;
    return this.refresh();
  }

  async refresh() {
    clearTimeout(this.#timer);
    const [round, start, { signal }] = [++this.#round, performance.now(), this.#closing];
    const loaded = await Promise.all([
      this.#page.load(this.names, signal, this),
      query({ problems: PROBLEMS }, signal),
    ]).then(
      ([data, { problems }]) => ({ data, problems }),
      (error) => ({ error: error.message }),
    );
    if (round !== this.#round || signal.aborted) return;
    this.#data = loaded.data ?? this.#data;
    this.state = { problems: loaded.problems ?? this.state.problems, loadError: loaded.error };
    guardingControls(this.#main, () => this.draw());
    // A slow server is asked less often, and a hidden page asks nothing.
    const pause = Math.max(LEAST_PAUSE, Math.min(10 * (performance.now() - start), LONGEST_PAUSE));
    this.#timer = setTimeout(() => document.hidden || this.refresh(), loaded.error ? LEAST_PAUSE : pause);
  }

  draw() {
    if (this.#closing.signal.aborted) return;
    const { loadError } = this.state;
    const errors = new Set([loadError, ...Object.values(this.#data ?? {}).map((records) => records?.error)]);
    const content = this.#data ? this.#page.draw(this.#data, this) : !loadError && h("p.loading", {}, "Loading…");
    morph(
      this.#main,
      h("main", { tabindex: -1 }, h("div.stack", { "data-key": "errors" }, [...errors].map(failure)), content),
    );
    this.#onDraw(this.state);
  }

  close() {
    clearTimeout(this.#timer);
    this.#closing.abort();
  }
}
