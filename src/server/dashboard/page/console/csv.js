// A result as a CSV file in which a spreadsheet finds no formula.

import { h } from "../core/dom.js";
import { isNumeric } from "../core/sql.js";

const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;
// Some spreadsheets pass over space, or take the wide forms of these signs.
const FORMULA = /^([\t\r\n]|[\s\p{Cc}]*[=+\-@＝＋－＠])/u;

/** NULL is an empty field, and empty text a quoted one. */
function field(text, type = "") {
  if (text === null) return "";
  if (NUMBER.test(text)) return isNumeric(type) ? text : `"${text}"`;
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

export function saveAsCsv({ columns, rows }) {
  const lines = [
    columns.map(({ name }) => field(name)),
    ...rows.map((row) => row.map((text, i) => field(text, columns[i].type))),
  ];
  // Without the byte-order mark, Excel does not take it for UTF-8.
  const file = new Blob(["\uFEFF", ...lines.map((line) => `${line.join(",")}\r\n`)], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  h("a", { href, download: "result.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
