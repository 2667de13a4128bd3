import { h } from "../core/dom.js";
import { NONE, bytes, count, duration } from "../core/format.js";
import { address, shortName } from "../core/names.js";
import { query } from "../core/sql.js";
import { column, figure, grid, moment, prose } from "../widgets/grid.js";
import { aside, badge, tile, tiles, title } from "../widgets/pieces.js";

export const historyQuery = (where) =>
  `FROM information_schema.optimizing_history WHERE ${where} ORDER BY end_time DESC LIMIT 1000`;

/** A hidden table, such as `t$state-1`, has no page but that of its owner. */
const upkeepLink = (text, { db_name, table_name }) =>
  h("a.name", { href: address("tables", db_name, table_name.split("$")[0], "upkeep") }, text);
const TABLE = column("Table", ({ db_name, table_name }) => shortName(db_name, table_name), upkeepLink, "name");

const BACKLOG_COLUMNS = [
  TABLE,
  column("Status", "status", badge),
  prose("Why", (table) => table.last_error ?? table.reason),
  figure("Commits", "pending_transactions"),
  figure("Their rows", "pending_rows"),
  figure("Small files", "small_files"),
];

export const HISTORY_COLUMNS = [
  column("Task", "kind"),
  column("Status", "status", badge),
  prose("Why", (task) => task.error_message ?? task.reason),
  figure("Files", "files_removed", (removed, task) =>
    removed || task.files_added ? `−${count(removed)} +${count(task.files_added)}` : NONE,
  ),
  figure("Wrote", "bytes_added", (size) => (size ? bytes(size) : NONE)),
  figure("Took", (task) => task.end_time - task.start_time, duration),
  moment("Ended", "end_time"),
];

const QUEUE_COLUMNS = [
  TABLE,
  column("Task", "kind"),
  column("Status", "status", badge),
  prose("Why", "reason"),
  column("Optimizer", "optimizer"),
  figure("Attempt", "attempt"),
  moment("Queued", "queued_time"),
];

const OPTIMIZER_COLUMNS = [
  column("Optimizer", "name", undefined, "name"),
  column("Status", (optimizer) => (optimizer.task_id == null ? "idle" : "running"), badge),
  column("Kind", "kind"),
  column("Virtual cluster", (optimizer) => optimizer.optimizer_group ?? "any"),
  moment("Started", "start_time"),
  moment("Heard from", "last_heartbeat"),
];

export const upkeep = {
  title: "Upkeep",
  load: (_, signal) =>
    query(
      {
        backlogs: `FROM information_schema.table_optimizing
          WHERE pending_transactions > 0 OR status NOT IN ('idle', 'disabled')
          ORDER BY pending_transactions DESC, db_name, table_name`,
        workers: "FROM information_schema.optimizers ORDER BY optimizer_group, name",
        queue: "FROM information_schema.optimizing_queue ORDER BY status DESC, queued_time",
        history: historyQuery("true"),
      },
      signal,
    ),

  draw({ backlogs, workers, queue, history }, view) {
    const having = (tasks, status) => tasks.filter((task) => task.status === status).length;
    const processes = workers.filter((worker) => worker.kind === "process").length;
    const failed = having(history, "failed");
    return [
      title("Upkeep", aside("The server folds commits into files, merges small files and cleans up.")),
      tiles(
        tile("Optimizers", count(workers.length), `${count(processes)} in processes of their own`),
        tile("Running", count(having(queue, "running")), "tasks"),
        tile("Queued", count(having(queue, "queued")), "tasks"),
        tile("Failed", count(failed), `of the last ${count(history.length)} tasks`, failed > 0 ? "bad" : "calm"),
      ),
      grid(view, "Backlogs", backlogs, BACKLOG_COLUMNS, { none: "No table has work waiting.", size: 10 }),
      grid(view, "Queue", queue, QUEUE_COLUMNS, { none: "No task is waiting.", size: 10 }),
      grid(view, "Past tasks", history, [TABLE, ...HISTORY_COLUMNS], { none: "No task has ended lately.", size: 20 }),
      grid(view, "Optimizers", workers, OPTIMIZER_COLUMNS, { none: "None is running now.", size: 10 }),
    ];
  },
};
