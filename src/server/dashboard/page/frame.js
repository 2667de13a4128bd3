// What surrounds every page: the sections, the search, the state of the connection and the user.

import { forgetAll } from "./console/memory.js";
import { h, morph } from "./core/dom.js";
import { clock } from "./core/format.js";
import { address } from "./core/names.js";
import { logOut, restart, server, visitor } from "./core/server.js";
import { toast } from "./widgets/controls.js";
import { openSearch } from "./widgets/search.js";

const SECTIONS = [
  ["", "Overview"],
  ["problems", "Problems"],
  ["tables", "Tables"],
  ["dynamic", "Dynamic tables"],
  ["pipes", "Pipes"],
  ["streams", "Streams"],
  ["upkeep", "Upkeep"],
  ["sql", "Console"],
  ["start", "Add data"],
];

async function leave() {
  try {
    await logOut().finally(forgetAll);
  } catch (error) {
    return toast(`You are still logged in. ${error.message}`, "bad");
  }
  history.replaceState(null, "", location.pathname);
  restart();
}

export function drawFrame(current, { problems, loadError }) {
  const tab = ([section, label]) => {
    const many = section === "problems" && (problems.error ? "?" : problems.length);
    const attributes = { href: address(section), "aria-current": section === current && "page" };
    return h("a", attributes, label, Boolean(many) && h("span.count", {}, many));
  };
  const state = loadError ? `No answer since ${clock(server.now)}` : `As of ${clock(server.now)}`;
  const header = h(
    "header",
    {},
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to the page"),
    h("a.brand", { href: "#/" }, h("img", { src: "dashboard/logo.svg", alt: "" }), "Moulin"),
    h("button", { id: "search", onclick: openSearch }, "Search", h("kbd", { "aria-hidden": "true" }, "/")),
    h("nav", { "aria-label": "Sections" }, SECTIONS.map(tab)),
    h(
      "div.standing",
      {},
      h(`span.${loadError ? "bad" : "good"}`, { id: "state" }, state),
      visitor.has_login && [h("span", { id: "user" }, visitor.user), h("button", { onclick: leave }, "Log out")],
    ),
  );
  morph(document.querySelector("header"), header);
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    // A key that is held down presses a button once.
    if (event.repeat && event.key === "Enter" && event.target.matches("button")) event.preventDefault();
    const isTyping = event.target.matches("input, textarea, select");
    const searches = event.ctrlKey || event.metaKey ? event.key === "k" : event.key === "/" && !isTyping;
    if (!searches || document.querySelector("dialog")) return;
    event.preventDefault();
    openSearch();
  });
}
