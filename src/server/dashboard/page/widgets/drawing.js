// Boxes in columns, with lines between them. Heights are in pixels, and widths in thousandths of the drawing's.

import { h, svg } from "../core/dom.js";
import { badge, toneOf } from "./pieces.js";

export const [NODE, ROW, MARGIN] = [72, 82, 18];
const [LINK, LEAST_COLUMN] = [50, 236];

export class Drawing {
  #columns;
  #width;
  #nodes;
  #lines = [];

  constructor(headings) {
    this.#columns = headings.length;
    this.#width = (1000 - 2 * MARGIN - this.#link * (headings.length - 1)) / headings.length;
    this.#nodes = headings.map((heading, place) => h("h3", { style: this.#across(place) }, heading));
  }

  get #link() {
    return Math.min(LINK, (4 * LINK) / this.#columns);
  }

  #leftOf(place) {
    return MARGIN + place * (this.#width + this.#link);
  }

  #across(place) {
    return `left: ${this.#leftOf(place) / 10}%; width: ${this.#width / 10}%`;
  }

  /** Returns where the box is, for `join`. */
  put(place, y, { href, name, status, headline, detail }) {
    const style = `${this.#across(place)}; top: ${y - NODE / 2}px; height: ${NODE}px`;
    const head = h("div", {}, h("strong", {}, name), badge(status));
    const attributes = { href, style, "data-key": href, title: [name, headline, detail].filter(Boolean).join("\n") };
    this.#nodes.push(h(`a.node.${toneOf(status)}`, attributes, head, h("span", {}, headline), h("small", {}, detail)));
    return { left: this.#leftOf(place), right: this.#leftOf(place) + this.#width, y };
  }

  /** It moves if any rows do. */
  line(d, rows) {
    this.#lines.push(svg("path", { d, class: rows > 0 ? "moving" : null }));
  }

  join(from, to, rows) {
    const middle = (from.right + to.left) / 2;
    this.line(`M${from.right} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.left} ${to.y}`, rows);
  }

  /** The same for boxes with columns between them, whose own boxes it passes in the gap at the height `y`. */
  joinAround(from, to, y, rows) {
    const [out, back] = [from.right + this.#link, to.left - this.#link];
    const bend = (x1, y1, x2, y2) => `C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;
    this.line(
      `M${from.right} ${from.y}${bend(from.right, from.y, out, y)}H${back}${bend(back, y, to.left, to.y)}`,
      rows,
    );
  }

  finish(height) {
    const attributes = { viewBox: `0 0 1000 ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" };
    const style = `height: ${height}px; min-width: ${this.#columns * LEAST_COLUMN}px`;
    return h("div.scroll", {}, h("div.flow", { style }, svg("svg", attributes, this.#lines), this.#nodes));
  }
}
