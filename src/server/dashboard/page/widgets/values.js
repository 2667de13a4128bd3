// The rows of a query, with every value just as the server printed it.

import { h } from "../core/dom.js";
import { isNumeric } from "../core/sql.js";
import { column, grid } from "./grid.js";

const UNUSUAL_FLOATS = { inf: Infinity, "-inf": -Infinity, nan: Infinity, "-nan": Infinity };

/** To sort by. The decimals of one column have one scale, so they compare as their digits do. */
function rankOf(text, type) {
  if (text === null || !isNumeric(type)) return text;
  if (type === "FLOAT" || type === "DOUBLE") return UNUSUAL_FLOATS[text] ?? Number(text);
  return BigInt(text.replace(".", ""));
}

function shown(text) {
  if (text === null) return h("span.null", {}, "NULL");
  return text === "" ? h("span.blank", { title: "Empty text" }) : h("div", {}, text);
}

export function valuesGrid(view, heading, { columns, rows, truncated }, options) {
  const described = columns.map(({ name, type }, i) => ({
    ...column(name, (row) => row[i], shown, isNumeric(type) ? "value figure" : "value"),
    rank: (row) => rankOf(row[i], type),
    detail: type,
  }));
  return grid(view, heading, Object.assign(rows, { truncated }), described, {
    none: "No rows.",
    isWide: true,
    ...options,
  });
}
