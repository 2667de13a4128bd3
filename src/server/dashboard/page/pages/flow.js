// Draws pipes → tables → streams. Each table has a band, with the pipes that feed it on its left and its streams on
// its right. A line leads back from a stream to a pipe that reads it into another table.

import { bytes, counted, rate } from "../core/format.js";
import { address, keyOf, shortName } from "../core/names.js";
import { Drawing, MARGIN, ROW } from "../widgets/drawing.js";
import { inputLagOf, inputOf, outputOf, phaseOf } from "./pipes.js";
import { lagOf, stalenessOf, streamStatus } from "./streams.js";
import { foldedRows } from "./tables.js";

const GAP = 22;

/** One for each table, those with pipes or streams first, and each followed by those that it feeds. */
export function bandsOf({ tables, pipes, streams }) {
  const bands = new Map();
  const bandOf = (db, name) => {
    const key = keyOf(db, name);
    if (!bands.has(key)) bands.set(key, { db, name, pipes: [], streams: [], exports: [], next: [] });
    return bands.get(key);
  };
  for (const table of tables) bandOf(table.db_name, table.table_name).table = table;
  const sources = new Map();
  for (const stream of streams) {
    const band = bandOf(stream.table_db, stream.table_name);
    band.streams.push(stream);
    sources.set(keyOf(stream.db_name, stream.stream_name), band);
  }
  const fed = new Set();
  for (const pipe of pipes) {
    const source = pipe.input_kind === "stream" ? sources.get(keyOf(pipe.input_db, pipe.input_name)) : undefined;
    if (pipe.output_kind === "database") {
      const filled = tables.filter((table) => table.db_name === pipe.output_name);
      for (const table of filled) bandOf(table.db_name, table.table_name).pipes.push(pipe);
      if (filled.length === 0) Object.assign(bandOf(pipe.output_name, "*"), { isAwaited: true }).pipes.push(pipe);
      continue;
    }
    if (pipe.output_kind !== "table") {
      source?.exports.push(pipe);
      continue;
    }
    const band = bandOf(pipe.output_db, pipe.output_name);
    band.pipes.push(pipe);
    source?.next.push(band);
    if (source) fed.add(band);
  }
  const ordered = new Set();
  const visit = (band) => ordered.has(band) || (ordered.add(band), band.next.forEach(visit));
  const all = [...bands.values()];
  const connected = all.filter((band) => band.pipes.length + band.streams.length > 0);
  const written = all.filter((band) => band.table?.rows_last_minute > 0);
  [...connected.filter((band) => !fed.has(band)), ...connected, ...written, ...all].forEach(visit);
  return [...ordered];
}

export function namesIn(band) {
  const pipes = [...band.pipes, ...band.exports].map((pipe) => pipe.pipe_name);
  return [`${band.db}.${band.name}`, ...pipes, ...band.streams.map((stream) => stream.stream_name)];
}

function pipeNode(pipe) {
  return {
    href: address("pipes", pipe.db_name, pipe.pipe_name),
    name: shortName(pipe.db_name, pipe.pipe_name),
    status: pipe.status,
    headline: [phaseOf(pipe) ?? rate(pipe.rows_last_minute), inputLagOf(pipe)].filter(Boolean).join(" · "),
    detail: ["table", "database"].includes(pipe.output_kind) ? `from ${inputOf(pipe)}` : `to ${outputOf(pipe)}`,
  };
}

function tableNode({ db, name, table, isAwaited }) {
  if (isAwaited) return { name: db, status: "waiting", headline: "It has no tables yet." };
  if (!table)
    return { name: shortName(db, name), status: "missing", headline: "It is not there, or not yours to see." };
  const node = { href: address("tables", db, name), name: shortName(db, name), status: table.status };
  if (table.data_files === null) return { ...node, headline: table.reason, detail: table.last_error };
  const rows = counted(foldedRows(table), "folded row");
  return {
    ...node,
    headline: `${rate(table.rows_last_minute)} · ${counted(table.pending_transactions, "commit")} to fold`,
    detail: `${rows} · ${counted(table.data_files, "file")} · ${bytes(table.data_bytes)}`,
  };
}

function streamNode(stream) {
  const name = shortName(stream.db_name, stream.stream_name);
  return {
    href: address("streams", stream.db_name, stream.stream_name),
    name,
    status: streamStatus(stream),
    headline: lagOf(stream),
    detail: stalenessOf(stream),
  };
}

export function flow(bands) {
  const headings = [
    "Pipes",
    "Tables",
    "Streams",
    ...(bands.some((band) => band.exports.length > 0) ? ["Pipes out"] : []),
  ];
  const drawing = new Drawing(headings);
  const streams = new Map();
  const readers = [];
  let top = 30;
  for (const band of bands) {
    const height = ROW * Math.max(band.pipes.length, band.streams.length, 1);
    const rowAt = (i, of) => top + height / 2 + ROW * (i - (of - 1) / 2);
    const table = drawing.put(1, rowAt(0, 1), tableNode(band));
    band.pipes.forEach((pipe, i) => {
      const box = drawing.put(0, rowAt(i, band.pipes.length), pipeNode(pipe));
      drawing.join(box, table, pipe.rows_last_minute);
      if (pipe.input_kind === "stream") readers.push({ pipe, box, above: top - GAP / 2 });
    });
    band.streams.forEach((stream, i) => {
      const box = drawing.put(2, rowAt(i, band.streams.length), streamNode(stream));
      const key = keyOf(stream.db_name, stream.stream_name);
      streams.set(key, box);
      drawing.join(table, box, stream.is_stale ? 0 : band.table?.rows_last_minute);
      // A stream feeds at most one pipe.
      const pipe = band.exports.find((one) => keyOf(one.input_db, one.input_name) === key);
      if (pipe) drawing.join(box, drawing.put(3, box.y, pipeNode(pipe)), pipe.rows_last_minute);
    });
    top += height + GAP;
  }
  for (const { pipe, box, above } of readers) {
    const from = streams.get(keyOf(pipe.input_db, pipe.input_name));
    if (!from) continue;
    const [out, bend] = [MARGIN - 4, above > from.y ? 9 : -9];
    const leave = `M${from.right} ${from.y}h${out - 7}q7 0 7 ${bend}V${above - bend}q0 ${bend} -7 ${bend}`;
    drawing.line(`${leave}H${box.left - out + 7}q-7 0 -7 9V${box.y - 9}q0 9 7 9H${box.left}`, pipe.rows_last_minute);
  }
  return drawing.finish(top - GAP / 2);
}
