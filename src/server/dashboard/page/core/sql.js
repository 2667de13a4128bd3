// The page gets every fact by SQL.

import { send } from "./server.js";

export const isNumeric = (type) => /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d,]+\))$/.test(type);

function parse(text, type) {
  if (text === null) return null;
  if (type === "BOOLEAN") return text === "true";
  if (type === "TIMESTAMP WITH TIME ZONE") return Date.parse(text.replace(" ", "T").replace(/[+-]\d\d$/, "$&:00"));
  return isNumeric(type) ? Number(text) : text;
}

function recordsOf(result) {
  const { columns, rows, truncated } = result;
  const record = (row) => Object.fromEntries(columns.map(({ name, type }, i) => [name, parse(row[i], type)]));
  return Object.assign(rows.map(record), { truncated, result });
}

/**
 * Runs `{name: statement}` and gives `{name: records}`, with times as milliseconds. Each list also has the `result`
 * with its exact text. A statement that fails gives an empty list with an `error`, and the others still run. It throws
 * only if the server runs none.
 */
export async function query(statements, signal) {
  const [found, left] = [{}, Object.keys(statements)];
  while (left.length > 0) {
    const { results, error } = await send(left.map((name) => statements[name]).join(";\n"), signal);
    if (error && !error.statement) throw new Error(error.message);
    for (const result of results) found[left.shift()] = recordsOf(result);
    if (error) found[left.shift()] = Object.assign([], { error: error.message });
  }
  return found;
}
