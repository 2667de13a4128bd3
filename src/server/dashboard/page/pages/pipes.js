import { compact, count, rate, seconds } from "../core/format.js";
import { keyOf, quoteName, shortName } from "../core/names.js";
import { query } from "../core/sql.js";
import { action } from "../widgets/controls.js";
import { buttons, column, figure, grid, linked, moment } from "../widgets/grid.js";
import { badge, link, title } from "../widgets/pieces.js";
import { problemsBadge, problemsOfPipe } from "./problems.js";

const ASK_BROKERS_EVERY = 15_000;

export const PIPES = `
  SELECT pipes.*, mirrors.table_db IS NOT NULL AS is_mirror, lag_seconds, retained_log_bytes, streaming, followed
  FROM information_schema.pipes LEFT JOIN information_schema.mirrors USING (db_name, pipe_name) LEFT JOIN (
    SELECT db_name, pipe_name, count(*) FILTER (phase = 'STREAMING') AS streaming,
      count(*) FILTER (phase NOT IN ('LEFT_OUT', 'DROPPED')) AS followed
    FROM information_schema.mirror_tables GROUP BY ALL
  ) USING (db_name, pipe_name) ORDER BY db_name, pipe_name`;

const endOf = (kind, db, name) =>
  kind === "topic" ? name.replace("kafka:", "topic ") : `${kind} ${shortName(db, name)}`;
export const inputOf = (pipe) => endOf(pipe.input_kind, pipe.input_db, pipe.input_name);
export const outputOf = (pipe) => endOf(pipe.output_kind, pipe.output_db, pipe.output_name);

const kafkaLags = new Map();
let askingBrokers = false;

/** That of a mirror, or what the brokers last told. They may be slow, so they are asked in the background. */
export function inputLagOf(pipe) {
  if (pipe.lag_seconds != null) return `${seconds(pipe.lag_seconds)} behind`;
  if (pipe.input_kind !== "topic") return null;
  const name = quoteName(pipe.db_name, pipe.pipe_name);
  if (!kafkaLags.has(name)) kafkaLags.set(name, { due: 0 });
  kafkaLags.get(name).shown = true;
  askBrokers();
  return kafkaLags.get(name).text;
}

async function askBrokers() {
  if (askingBrokers) return;
  askingBrokers = true;
  for (const [name, lag] of kafkaLags) {
    if (!lag.shown || lag.due > Date.now()) continue;
    const { facts } = await query({ facts: `DESC PIPE ${name}` }).catch(() => ({ facts: [] }));
    const [, latency] = facts.map(Object.values).find(([fact]) => fact === "pipe_latency") ?? [];
    const unread = JSON.parse(latency ?? "{}").kafka?.offsetLag ?? -1;
    Object.assign(lag, { text: unread < 0 ? "lag unknown" : `${compact(unread)} unread`, shown: false });
    lag.due = Date.now() + ASK_BROKERS_EVERY;
  }
  askingBrokers = false;
}

/** How far a mirror is with its copies. Null for another pipe. */
export function phaseOf({ is_mirror, streaming, followed }) {
  if (!is_mirror) return null;
  if (!followed) return followed === 0 ? "no table to follow" : "starting";
  return streaming === followed ? "streaming" : `copying, ${count(streaming)} of ${count(followed)} tables done`;
}

export function pauseButton(pipe, view) {
  const pause = ["RUNNING", "BLOCKED"].includes(pipe.status);
  const statement = `ALTER PIPE ${quoteName(pipe.db_name, pipe.pipe_name)} SET PIPE_EXECUTION_PAUSED = ${pause}`;
  return action(view, { label: pause ? "Pause" : "Resume", statement });
}

export const outputLink = (pipe) =>
  pipe.output_kind === "table" ? link("tables", pipe.output_db, pipe.output_name) : outputOf(pipe);

export const pipes = {
  title: "Pipes",
  load: (_, signal) => query({ rows: PIPES }, signal),
  draw({ rows }, view) {
    const standing = (status, pipe) => [badge(status), problemsBadge(problemsOfPipe(view, pipe))];
    const progress = (_, pipe) => [phaseOf(pipe), inputLagOf(pipe)].filter(Boolean).join(" · ");
    const columns = [
      linked("Pipe", "pipes", "db_name", "pipe_name"),
      column("Status", "status", standing),
      column("From", inputOf, undefined, "name"),
      column("To", outputOf, (_, pipe) => outputLink(pipe), "name"),
      column("Phase and lag", "lag_seconds", progress, "name"),
      figure("Rate", "rows_last_minute", rate),
      moment("Last batch", "last_batch_time"),
      buttons((pipe) => pauseButton(pipe, view)),
    ];
    const key = (pipe) => keyOf(pipe.db_name, pipe.pipe_name);
    return [
      title("Pipes"),
      grid(view, "All pipes", rows, columns, { none: "There are none. Add data shows how to make one.", key }),
    ];
  },
};
