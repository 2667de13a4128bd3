// Buttons that change the lake. Each acts once, and only on what the user saw when choosing it.

import { h, openDialog } from "../core/dom.js";
import { send, visitor } from "../core/server.js";

/** Longer than a double click, and than a hand takes to stop. */
const SETTLING = 600;
const FADE_IN = { opacity: [0.3, 1] };
const TOAST_TIME = 6000;

const running = new Set();

/** Tells something without moving the page. Bad news stays until it is closed, or other news comes. */
export function toast(text, tone = "good") {
  const close = h("button", { "aria-label": "Close", onclick: () => shown.remove() }, "×");
  const shown = h(`div.toast.${tone}`, {}, h("p", {}, text), close);
  document.getElementById("toasts").replaceChildren(shown);
  if (tone !== "bad") setTimeout(() => shown.remove(), TOAST_TIME);
}

/** Calls `redraw`. A button that this has brought, moved or given another meaning takes no click while it fades in. */
export function guardingControls(root, redraw) {
  const standings = () =>
    new Map(
      [...root.querySelectorAll("button.action")].map((button) => [
        button,
        { top: button.getBoundingClientRect().top, statement: button.dataset.statement },
      ]),
    );
  const [before, wasLoading] = [standings(), root.querySelector(":scope > .loading")];
  redraw();
  if (wasLoading) return;
  for (const [button, { top, statement }] of standings()) {
    const old = before.get(button);
    if (old?.statement !== statement || Math.abs(old.top - top) > 4) button.animate(FADE_IN, SETTLING);
  }
}

function confirmed({ label, statement, loss }) {
  return new Promise((resolve) => {
    const answer = (value) => (event) => event.detail > 1 || dialog.close(value);
    const dialog = openDialog(
      label,
      h("div.stack.padded", {}, h("h2", {}, `${label}?`), h("p", {}, loss), h("pre.code", {}, statement)),
      h(
        "div.foot",
        {},
        h("button", { autofocus: true, onclick: answer("") }, "Cancel"),
        h("button.danger", { onclick: answer("yes") }, label),
      ),
    );
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}

/** What a statement said: its note, or its one row of figures. */
function outcomeOf({ columns, rows, note }) {
  const figures = columns.map(({ name }, i) => rows[0]?.[i] != null && `${name.replaceAll("_", " ")}: ${rows[0][i]}`);
  return note || figures.filter(Boolean).join(", ");
}

async function act(view, fix) {
  if (fix.loss && !(await confirmed(fix))) return;
  running.add(fix.statement);
  view.draw();
  try {
    await fix.check?.();
    const { results, error } = await send(fix.statement);
    if (error) throw new Error(error.message);
    toast([`Done: ${fix.statement}`, outcomeOf(results.at(-1))].filter(Boolean).join("\n"));
  } catch (error) {
    toast(error.message, "bad");
  }
  running.delete(fix.statement);
  await view.refreshAll();
}

/** A button that runs a `statement`. If there is a `loss`, it asks first. `check` may throw to stop it. */
export function action(view, fix) {
  const { label, statement, loss } = fix;
  const onclick = ({ currentTarget: button, detail }) => {
    const fades = button.getAnimations();
    // A second press of a key is no more a second wish than a second click is.
    if (detail > 1 || running.has(statement) || fades.some(({ id }) => id === "pressed")) return;
    if (fades.length > 0) return toast("The page had just changed, so nothing was done.", "warn");
    button.animate(FADE_IN, { duration: SETTLING, id: "pressed" });
    act(view, fix);
  };
  const attributes = {
    onclick,
    disabled: visitor.read_only,
    title: visitor.read_only ? "This token is read-only" : statement,
    "data-statement": statement,
    "aria-busy": running.has(statement) && "true",
  };
  return h("button.action", attributes, loss ? `${label}…` : label);
}

export function copyButton(text) {
  const onclick = async ({ currentTarget: button }) => {
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      // Browsers keep the clipboard from pages that are served without TLS.
      getSelection().selectAllChildren(button.closest(".card").querySelector("pre"));
      toast("The text is selected. Copy it with the keyboard or the menu.", "warn");
    }
  };
  return h("button", { onclick }, "Copy");
}
