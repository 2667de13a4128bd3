// How to get data in, with what this visitor may do.

import { consoleButton } from "../console/editor.js";
import { h } from "../core/dom.js";
import { quoteName } from "../core/names.js";
import { visitor } from "../core/server.js";
import { sqlCommand } from "../core/shell.js";
import { copyButton } from "../widgets/controls.js";
import { aside, card, title } from "../widgets/pieces.js";
import { RECIPES, SAMPLE } from "./recipes.js";

/** `first` is a text, or a list to choose from. */
function field(view, values, label, first) {
  const oninput = ({ target }) => view.set(values, { [label]: target.value });
  const input = Array.isArray(first)
    ? h(
        "select",
        { name: label, oninput },
        first.map((choice) => h("option", {}, choice)),
      )
    : h("input", {
        name: label,
        value: first,
        autocomplete: "off",
        autocapitalize: "off",
        spellcheck: "false",
        oninput,
      });
  return h("label", {}, label, input);
}

function recipeCard(view, { heading, about, fields, sql, whyNot }) {
  const [firsts, typed] = [Object.entries(fields()), view.part(heading)];
  const values = Object.fromEntries(firsts.map(([label, first]) => [label, typed[label]?.trim() || [first].flat()[0]]));
  const obstacle = whyNot?.(values);
  const text = obstacle ? sqlCommand(sql(values)) : sql(values);
  const inputs =
    firsts.length > 0 &&
    h(
      "div.fields",
      {},
      firsts.map(([label, first]) => field(view, typed, label, first)),
    );
  const where = h("span", {}, obstacle && `${obstacle} Run this in a shell on the server's machine.`);
  return card(heading, [
    h("div.stack.body", {}, h("p", {}, about), inputs, h("pre.code", {}, text)),
    h("div.foot", {}, where, copyButton(text), !obstacle && consoleButton("Open in the console", text)),
  ]);
}

function grantsCard() {
  const grant = `GRANT SELECT, CREATE ON DATABASE main TO ${quoteName(visitor.user)};`;
  const about =
    "You see only what you were granted, and only an admin connects files, topics and databases. " +
    "To let you read and create tables, an admin runs:";
  return card("Ask for access", [
    h("div.stack.body", {}, h("p", {}, about), h("pre.code", {}, grant)),
    h("div.foot", {}, h("span"), copyButton(grant)),
  ]);
}

export function waysToStart(view) {
  if (visitor.read_only)
    return h("p.aside", {}, "This token is read-only. To add data, log in as an admin or with a read-write token.");
  return visitor.is_admin
    ? RECIPES.map((recipe) => recipeCard(view, recipe))
    : [grantsCard(), recipeCard(view, SAMPLE)];
}

export const start = {
  title: "Add data",
  load: async () => ({}),
  draw: (_, view) => [
    title("Add data", aside("Fill in your own names, and the statements follow.")),
    waysToStart(view),
  ],
};
