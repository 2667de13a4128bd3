// Finds any object by a part of its name, from any page.

import { h, morph, openDialog } from "../core/dom.js";
import { count } from "../core/format.js";
import { address, shortName } from "../core/names.js";
import { query } from "../core/sql.js";
import { matches } from "./list.js";
import { aside, empty, failure } from "./pieces.js";

const MOST_SHOWN = 30;

export const TABLE_NAMES = "SELECT db_name, table_name AS name FROM information_schema.table_optimizing ORDER BY ALL";
export const VIEW_NAMES =
  "SELECT DISTINCT db_name, view_name AS name FROM information_schema.view_sources ORDER BY ALL";

const KINDS = [
  ["table", "tables", TABLE_NAMES],
  ["view", "tables", VIEW_NAMES],
  ["pipe", "pipes", "SELECT db_name, pipe_name AS name FROM information_schema.pipes ORDER BY ALL"],
  ["stream", "streams", "SELECT db_name, stream_name AS name FROM information_schema.stream_status ORDER BY ALL"],
];

async function allObjects() {
  const found = await query(Object.fromEntries(KINDS.map(([kind, , statement]) => [kind, statement])));
  const objects = KINDS.flatMap(([kind, section]) =>
    found[kind].map(({ db_name, name }) => ({
      kind,
      name: shortName(db_name, name),
      href: address(section, db_name, name),
    })),
  );
  return { objects, error: Object.values(found).find((records) => records.error)?.error };
}

/** Those whose name is the text come first, then those that start with it. */
function hitsAmong(objects, text) {
  const wanted = text.trim().toLowerCase();
  const rank = ({ name }) => (name.toLowerCase() === wanted ? 0 : name.toLowerCase().startsWith(wanted) ? 1 : 2);
  return objects.filter(({ name, kind }) => matches(`${name}\n${kind}`, text)).sort((a, b) => rank(a) - rank(b));
}

export function openSearch() {
  let [objects, error, hits, chosen] = [null, null, [], 0];
  const results = h("div");
  const draw = () => {
    const all = hitsAmong(objects ?? [], input.value);
    hits = all.slice(0, MOST_SHOWN);
    const option = ({ kind, name, href }, i) => {
      const attributes = { href, id: `hit-${i}`, role: "option", tabindex: -1, "aria-selected": String(i === chosen) };
      return h("a", { ...attributes, onclick: () => dialog.close() }, h("span.name", {}, name), aside(kind));
    };
    const rest = all.length - hits.length;
    const note = !objects
      ? "Loading…"
      : hits.length === 0
        ? "Nothing has such a name."
        : rest > 0 && `And ${count(rest)} more.`;
    const list = h("div", { id: "hits", role: "listbox", "aria-label": "Objects" }, hits.map(option));
    morph(results, h("div.hits", {}, failure(error), list, note && empty(note)));
    input.setAttribute("aria-activedescendant", `hit-${chosen}`);
    document.getElementById(`hit-${chosen}`)?.scrollIntoView({ block: "nearest" });
  };
  const onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    await loading;
    chosen = (chosen + step + hits.length) % hits.length || 0;
    draw();
    if (step === 0) document.getElementById(`hit-${chosen}`)?.click();
  };
  const oninput = () => {
    chosen = 0;
    draw();
  };
  const role = { role: "combobox", "aria-controls": "hits", "aria-expanded": "true", "aria-label": "Search" };
  const input = h("input", {
    ...role,
    placeholder: "A table, view, pipe or stream",
    autocomplete: "off",
    oninput,
    onkeydown,
  });
  const dialog = openDialog("Search", input, results);
  const loading = allObjects()
    .catch(({ message }) => ({ objects: [], error: message }))
    .then((found) => {
      ({ objects, error } = found);
      draw();
    });
  draw();
}
