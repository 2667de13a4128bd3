import { h } from "./dom.js";
import { GRAPH, graphCard } from "./dynamic.js";
import { bandsOf, flow, namesIn } from "./flow.js";
import { bytes, count, counted, duration, rate, sum } from "./format.js";
import { PIPES } from "./pipes.js";
import { PROBLEMS, problemsCard } from "./problems.js";
import { query } from "./sql.js";
import { STREAMS } from "./streams.js";
import { TABLES } from "./tables.js";
import { card, empty, filterBox, problem, tile, tiles } from "./widgets.js";

const BANDS_AT_FIRST = 20;

function summary({ tables, pipes, streams, queue }) {
  const running = pipes.filter((pipe) => pipe.status === "RUNNING").length;
  const lag = Math.max(0, ...streams.map((stream) => stream.lag_seconds ?? 0)) * 1000;
  const [{ tasks, optimizers }] = queue;
  return tiles(
    tile("Written", rate(sum(tables, "rows_last_minute")), "over the last minute"),
    tile("Pipes", count(pipes.length), `${count(running)} running`),
    tile(
      "Tables",
      count(tables.length),
      `${bytes(sum(tables, "data_bytes"))} in ${counted(sum(tables, "data_files"), "file")}`,
    ),
    tile("Streams", count(streams.length), lag > 0 ? `up to ${duration(lag)} behind` : "none behind"),
    tile("Optimizing", counted(tasks, "task"), counted(optimizers, "optimizer")),
  );
}

function drawing(data, view) {
  const state = view.part("flow");
  const { filter = "", most = BANDS_AT_FIRST } = state;
  const all = bandsOf(data);
  const bands = all.filter((band) => namesIn(band).some((name) => name.toLowerCase().includes(filter)));
  const more = h("button", { onclick: () => view.set(state, { most: most * 2 }) }, "Show more");
  const start = ["The lake has no tables yet. Create one in the ", h("a", { href: "#/sql" }, "SQL console"), "."];
  const body = [
    bands.length > 0 ? flow(bands.slice(0, most)) : empty(all.length > 0 ? "Nothing matches the filter." : start),
    bands.length > most && h("div.pager", {}, h("span", {}, `${count(most)} of ${count(bands.length)} tables`), more),
    Object.values(data).some((rows) => rows.truncated) && h("p.limit", {}, "The lake has more than is shown here."),
  ];
  return card("Data flow", body, filterBox(view, state));
}

const QUEUE = `SELECT (SELECT count(*) FROM information_schema.optimizing_queue) AS tasks,
                      (SELECT count(*) FROM information_schema.optimizers) AS optimizers`;

export const overview = {
  load: (_, signal) =>
    query({ problems: PROBLEMS, tables: TABLES, pipes: PIPES, streams: STREAMS, queue: QUEUE, ...GRAPH }, signal).catch(
      // The problems can be listed even while the warehouse is out of reach, which is when they matter most.
      async (error) => ({ trouble: error.message, ...(await query({ problems: PROBLEMS }, signal)) }),
    ),
  draw: ({ trouble, ...data }, view) => [
    h("div", {}, problemsCard(view, data.problems, data.streams)),
    trouble ? problem(trouble) : [summary(data), drawing(data, view), graphCard(data)],
  ],
};
