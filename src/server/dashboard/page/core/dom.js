// Elements from data. Nothing here parses markup, so text stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value != null) setAttribute(element, name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return element;
}

function setAttribute(element, name, value) {
  // The content security policy refuses the attribute, but not the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** An element. `tag` may end in classes, as "span.badge". Children that are null or false are left out. */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || null, ...attributes }, children);
}

export function svg(name, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

const HANDLERS = ["onclick", "onbeforeinput", "oninput", "onkeydown", "onpointerenter", "onpointerleave"];

const identityOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function morphChildren(shown, wanted) {
  const spare = Map.groupBy(shown.childNodes, identityOf);
  const pairs = [...wanted.childNodes].map((child) => [spare.get(identityOf(child))?.shift(), child]);
  for (const child of [...spare.values()].flat()) child.remove();
  let next = shown.firstChild;
  for (const [old, child] of pairs) {
    if (old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? child, next);
    if (old) morph(old, child);
  }
}

/**
 * Makes `shown` like `wanted` in place, so that a refresh keeps the focus, the selection and what is being typed. An
 * element with a `data-key` stays with its key, and never comes to stand for another object.
 */
export function morph(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const { name } of [...shown.attributes]) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) setAttribute(shown, name, value);
  }
  for (const handler of HANDLERS) shown[handler] = wanted[handler];
  const focused = document.activeElement;
  morphChildren(shown, wanted);
  // Moving an element takes the focus from it.
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

/** Opens a dialog over the page, which is removed when it closes. */
export function openDialog(label, ...children) {
  const dialog = h("dialog", { "aria-label": label, closedby: "any", onclose: () => dialog.remove() }, children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
