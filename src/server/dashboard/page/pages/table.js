// One table or view: what is in it, its history and its upkeep, each on a tab of its own.

import { consoleButton } from "../console/editor.js";
import { h } from "../core/dom.js";
import { NONE, bytes, clock, count, rate } from "../core/format.js";
import { address, quoteName, quoteText, rowsOf, shortName } from "../core/names.js";
import { query } from "../core/sql.js";
import { copyButton } from "../widgets/controls.js";
import { column, figure, grid, moment, prose } from "../widgets/grid.js";
import {
  aside,
  badge,
  card,
  empty,
  failure,
  missing,
  pill,
  tabs,
  tile,
  tiles,
  title,
  tools,
} from "../widgets/pieces.js";
import { valuesGrid } from "../widgets/values.js";
import { lineage, lineageQueries, viewSources } from "./lineage.js";
import { problemsCard } from "./problems.js";
import { rejectedRowsCard, rejectedRowsQuery } from "./pipe.js";
import { tableUpkeep } from "./table_upkeep.js";
import { TABLES, problemsOfTable } from "./tables.js";

const SAMPLE_ROWS = 10;

const COLUMN_COLUMNS = [
  column("Column", "column_name", (name, { key }) => [h("span.name", {}, name), key && pill("key", "busy")], "name"),
  column("Type", "column_type", (type) => h("code", {}, type), "name"),
  column("May be NULL", (one) => one.null.toLowerCase()),
  column("Default", "default", (text) => text && h("code", {}, text), "name"),
  prose("Comment", "comment"),
];

/** A count or a sample may read much, so they are read when the page opens, and again when the user asks. */
function rowsCard(view, sample, others) {
  const rows = sample.data?.rows;
  const again = h(
    "button",
    { onclick: () => [sample, ...others].forEach((part) => part.isLoading || part.again()) },
    "Read again",
  );
  const beside = sample.data && [aside(`as of ${clock(sample.time)}`), again];
  if (rows?.result) return valuesGrid(view, "Some rows", rows.result, { beside });
  return card("Some rows", rows ? h("div.body", {}, failure(rows.error)) : empty("Reading…"), beside);
}

function definitionCard(records) {
  if (!records) return null;
  const text = records.map((record) => record.create_statement).join(";\n");
  if (records.error) return card("Definition", h("div.body", {}, failure(records.error)));
  return card("Definition", h("div.body", {}, h("pre.code", {}, text)), copyButton(text));
}

const contents = {
  queries: lineageQueries,
  draw(data, view, facts) {
    const [db, name] = view.names;
    const [quoted, noun] = [quoteName(db, name), !facts ? "VIEW" : data.dynamic.length > 0 ? "DYNAMIC TABLE" : "TABLE"];
    const shape = view.once("shape", {
      columns: `DESC ${facts ? "TABLE" : ""} ${quoted}`,
      definition: `SHOW CREATE ${noun} ${quoted}`,
    });
    const { columns, definition } = shape.data ?? {};
    const sample = view.once("sample", { rows: `FROM ${quoted} LIMIT ${SAMPLE_ROWS}` });
    const counted = view.once("count", { total: `SELECT count(*) AS n FROM ${quoted}` });
    const key = (facts && columns?.filter((one) => one.key).map((one) => one.column_name)) || [];
    return [
      tiles(
        tile(
          "Rows",
          counted.data ? count(counted.data.total[0]?.n) : "…",
          counted.data && `as of ${clock(counted.time)}`,
        ),
        tile(
          "Columns",
          count(columns?.length || null),
          key.length > 0 ? `key: ${key.join(", ")}` : facts && columns?.length > 0 && "no key",
        ),
        facts && tile("Size", bytes(facts.data_bytes), "of the folded rows"),
        facts && tile("Written", rate(facts.rows_last_minute), "over the last minute"),
      ),
      columns && grid(view, "Columns", columns, COLUMN_COLUMNS, { size: 25 }),
      rowsCard(view, sample, [shape, counted]),
      facts ? lineage(data, view) : viewSources(data.views),
      definitionCard(definition),
    ];
  },
};

const TRANSACTION_COLUMNS = [
  figure("Version", "transaction_id", String),
  column("Operation", "operation"),
  figure("Rows", "row_count"),
  column("Folded", (one) => (one.folded ? "yes" : "not yet")),
  moment("Committed", "committed_at"),
];
const TAG_COLUMNS = [column("Tag", "name", undefined, "name"), figure("Version", "transaction_id", (id) => id ?? NONE)];

const past = {
  listings: (db, name) => ({
    transactions: `FROM ${quoteName(db, `${name}$transactions`)} ORDER BY transaction_id DESC LIMIT 1000`,
    tags: `FROM ${quoteName(db, `${name}$refs`)} WHERE type = 'TAG' ORDER BY name`,
    badRows: rejectedRowsQuery(quoteText(quoteName(db, name))),
  }),
  draw({ transactions, tags, badRows }, view) {
    const rowsAt = ({ transaction_id }) =>
      `SELECT * FROM ${quoteName(...view.names.slice(0, 2))} AT (VERSION => ${transaction_id}) LIMIT 100`;
    const look = column(
      "",
      () => null,
      (_, one) => consoleButton("Query it", rowsAt(one)),
      "buttons",
    );
    return [
      grid(view, "Versions", transactions, [...TRANSACTION_COLUMNS, look], {
        none: "Nothing has been written yet.",
        size: 20,
        key: (one) => one.transaction_id,
      }),
      tags.length > 0 && grid(view, "Tags", tags, TAG_COLUMNS, { size: 10 }),
      badRows.length > 0 && rejectedRowsCard(view, badRows),
    ];
  },
};

// A tab may have `queries` of system tables, and `listings` of the table's own.
const TABS = new Map([
  ["", { label: "Contents", ...contents }],
  ["history", { label: "History", ...past }],
  ["upkeep", { label: "Upkeep", ...tableUpkeep }],
]);
const tabOf = (part) => TABS.get(part) ?? TABS.get("");

const SIGNS = ["pending_transactions", "pending_rows", "data_files", "delete_files", "data_bytes", "stored_rows"];

const isDamaged = (facts) => facts.data_files === null;

export const table = {
  title: "Tables",
  async load([db, name, part], signal, view) {
    const own = rowsOf("table", db, name);
    const data = await query(
      { found: `FROM (${TABLES}) WHERE ${own}`, dynamic: `FROM information_schema.dynamic_tables WHERE ${own}` },
      signal,
    );
    const [facts] = data.found;
    const views = `FROM information_schema.view_sources WHERE ${rowsOf("view", db, name)} ORDER BY ALL`;
    if (!facts || isDamaged(facts))
      return { ...data, ...(await query(facts ? lineageQueries(db, name) : { views }, signal)) };
    const { queries, listings } = tabOf(part);
    const signs = SIGNS.map((column) => facts[column]);
    const more = [query(queries?.(db, name) ?? {}, signal), view.whenChanged(signs, listings?.(db, name) ?? {})];
    return Object.assign(data, ...(await Promise.all(more)));
  },

  draw(data, view) {
    const [[db, name, part], [facts]] = [view.names, data.found];
    if (!facts && data.views.length === 0) return missing("table", data.found);
    const open = tools(consoleButton("Query it", `SELECT * FROM ${quoteName(db, name)} LIMIT 100`));
    if (!facts) return [title(shortName(db, name), badge("view"), open), contents.draw(data, view)];
    const refreshes =
      data.dynamic.length > 0 && h("a", { href: address("dynamic", db, name) }, "Dynamic table: see its refreshes");
    const top = [title(shortName(db, name), refreshes, open), problemsCard(view, problemsOfTable(view, db, name))];
    if (isDamaged(facts)) return [top, failure(`${facts.reason} ${facts.last_error}`), lineage(data, view)];
    const links = [...TABS].map(([key, { label }]) => [address("tables", db, name, ...(key ? [key] : [])), label]);
    return [top, tabs(links, tabOf(part).label), tabOf(part).draw(data, view, facts)];
  },
};
