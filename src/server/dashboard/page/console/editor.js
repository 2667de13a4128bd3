// The console's text. It outlives the page, so that a look at another loses nothing.

import { h } from "../core/dom.js";
import { addToHistory, forgetHistory, isPrivate, keepText, recall } from "./memory.js";

const draft = { text: null, isPrivate: false };

const element = () => document.getElementById("editor");

export const textNow = () => (draft.text ??= recall().text ?? "");
export const isDraftPrivate = () => draft.isPrivate;

/** Text that was private stays so until all of it is replaced, or deleting the telling word would save the rest. */
function note(text, replacesAll) {
  draft.isPrivate = isPrivate(text) || (draft.isPrivate && !replacesAll && text.trim() !== "");
  draft.text = text;
  keepText(draft.isPrivate ? "" : text);
}

export function rememberDraft() {
  // Earlier runs may have looked the person up.
  if (/(^|;)\s*ERASE\s+FROM\b/im.test(textNow())) forgetHistory();
  if (!draft.isPrivate && textNow().trim()) addToHistory(textNow());
}

/** What it replaces goes to the history. */
export function replaceText(text) {
  rememberDraft();
  note(text, true);
  if (!element()) return;
  element().value = text;
  element().focus();
}

export function insertText(text) {
  const { selectionStart, selectionEnd } = element();
  element().setRangeText(text, selectionStart, selectionEnd, "end");
  element().focus();
  note(element().value, false);
}

export function select({ begin, end }) {
  element().blur();
  element().setSelectionRange(begin, end);
  element().focus();
}

export function consoleButton(label, text) {
  const onclick = () => {
    replaceText(text);
    location.hash = "#/sql";
  };
  return h("button", { onclick }, label);
}

export function editor(onRun, onPrivacyChange) {
  const onbeforeinput = ({ target, inputType }) => {
    const isAllSelected = target.selectionEnd - target.selectionStart === target.value.length;
    draft.replacesAll = isAllSelected && inputType.startsWith("insert");
  };
  const oninput = ({ target }) => {
    const wasPrivate = draft.isPrivate;
    note(target.value, draft.replacesAll);
    if (draft.isPrivate !== wasPrivate) onPrivacyChange();
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat) onRun(event);
  };
  // With autocomplete, the browser would save the text for itself, to restore the tab.
  const plain = { autocomplete: "off", autocapitalize: "off", autocorrect: "off", spellcheck: "false" };
  const placeholder = "SELECT * FROM information_schema.problems";
  const handlers = { onbeforeinput, oninput, onkeydown };
  return Object.assign(h("textarea", { id: "editor", "aria-label": "SQL", placeholder, ...plain, ...handlers }), {
    value: textNow(),
  });
}
