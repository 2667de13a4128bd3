import { h } from "../core/dom.js";
import { bytes, count, counted, duration, rate, sum } from "../core/format.js";
import { visitor } from "../core/server.js";
import { query } from "../core/sql.js";
import { filterBox, matches } from "../widgets/list.js";
import { aside, card, empty, tile, tiles, title } from "../widgets/pieces.js";
import { bandsOf, flow, namesIn } from "./flow.js";
import { GRAPH, graphCard } from "./graph.js";
import { PIPES } from "./pipes.js";
import { allProblems, problemsCard } from "./problems.js";
import { waysToStart } from "./start.js";
import { STREAMS } from "./streams.js";
import { TABLES } from "./tables.js";

const BANDS_AT_FIRST = 20;

function summary({ tables, pipes, streams, queue }) {
  const running = pipes.filter((pipe) => pipe.status === "RUNNING").length;
  const lag = Math.max(0, ...streams.map((stream) => stream.lag_seconds ?? 0)) * 1000;
  const tasks = queue[0]?.tasks;
  return tiles(
    tile("Written", rate(sum(tables, "rows_last_minute")), "over the last minute"),
    tile("Pipes", count(pipes.length), `${count(running)} running`),
    tile(
      "Tables",
      count(tables.length),
      `${bytes(sum(tables, "data_bytes"))} in ${counted(sum(tables, "data_files"), "file")}`,
    ),
    tile("Streams", count(streams.length), lag > 0 ? `up to ${duration(lag)} behind` : "none behind"),
    tile("Upkeep", counted(tasks, "task"), `${counted(sum(tables, "pending_transactions"), "commit")} to fold`),
  );
}

function drawing(data, view) {
  const state = view.part("flow");
  const { filter = "", most = BANDS_AT_FIRST } = state;
  const all = bandsOf(data);
  const bands = all.filter((band) => matches(namesIn(band).join("\n"), filter));
  const more = h("button", { onclick: () => view.set(state, { most: most * 2 }) }, "Show more");
  const body = [
    bands.length > 0 ? flow(bands.slice(0, most)) : empty("Nothing matches the filter."),
    bands.length > most && h("div.foot", {}, h("span", {}, `${count(most)} of ${count(bands.length)} tables`), more),
    Object.values(data).some((rows) => rows.truncated) && h("p.limit", {}, "The lake has more than is shown here."),
  ];
  return card("Data flow", body, filterBox(view, state, "the flow"));
}

const QUEUE = "SELECT count(*) AS tasks FROM information_schema.optimizing_queue";

export const overview = {
  load: (_, signal) => query({ tables: TABLES, pipes: PIPES, streams: STREAMS, queue: QUEUE, ...GRAPH }, signal),
  draw(data, view) {
    if ([data.tables, data.pipes, data.streams].some((records) => records.length > 0 || records.error)) {
      // The problems can be listed even while the warehouse is out of reach, which is when they matter most.
      const rest = !data.tables.error && [summary(data), drawing(data, view), graphCard(data)];
      return [title("Overview"), allProblems(view, { size: 3 }), rest];
    }
    const seesAll = visitor.is_admin || visitor.read_only;
    const heading = title(
      seesAll ? "This lake is empty" : "You have no tables yet",
      aside("Here is how to get data in."),
    );
    return [heading, problemsCard(view, view.state.problems), waysToStart(view)];
  },
};
