import { h, svg } from "../core/dom.js";
import { clock, compact } from "../core/format.js";

const LEAST_SPAN = 60_000;

/** The least of 2, 4, 10, 20, 40 and so on that is not below `value`. Each has a whole half. */
function roundUp(value) {
  for (let scale = 1; ; scale *= 10) {
    for (const step of [2, 4, 10]) if (step * scale >= value) return step * scale;
  }
}

/** A level up to `now`. Each point has a `time`, the `peak` and `trough` then, and the `level` that holds after. */
export function stepChart(points, now, label) {
  const start = Math.min(points[0].time, now - LEAST_SPAN);
  const top = roundUp(Math.max(...points.map((point) => point.peak)));
  const x = (time) => Math.min((1000 * (time - start)) / (now - start), 1000).toFixed(1);
  const y = (value) => (100 - (100 * value) / top).toFixed(1);
  const steps = points
    .map(({ time, peak, trough, level }) => `H${x(time)}V${y(peak)}V${y(trough)}V${y(level)}`)
    .join("");
  const outline = `M${x(points[0].time)} 100${steps}H1000`;
  const plot = svg(
    "svg",
    { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { class: "rules", d: "M0 0H1000M0 50H1000M0 100H1000" }),
    svg("path", { class: "area", d: `${outline}V100Z` }),
    svg("path", { class: "line", d: outline }),
  );
  const axis = (name, labels) =>
    h(
      `div.${name}`,
      {},
      labels.map((text) => h("span", {}, text)),
    );
  return h(
    "div.chart",
    {},
    axis("levels", [top, top / 2, 0].map(compact)),
    plot,
    axis("times", [start, (start + now) / 2, now].map(clock)),
  );
}
