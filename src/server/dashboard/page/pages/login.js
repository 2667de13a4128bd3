import { h } from "../core/dom.js";
import { logIn } from "../core/server.js";
import { failure } from "../widgets/pieces.js";

export function showLogin(main) {
  const user = h("input", { id: "name", autocomplete: "username", autocapitalize: "off", spellcheck: "false" });
  const password = h("input", { id: "password", type: "password", autocomplete: "current-password", required: true });
  const [button, trouble] = [h("button.primary", {}, "Log in"), h("div.stack")];
  const onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    trouble.replaceChildren();
    await logIn(user.value, password.value).catch((error) => trouble.replaceChildren(failure(error.message)));
    button.disabled = false;
    password.value = "";
    password.focus();
  };
  const form = h(
    "form.card.stack.padded",
    { onsubmit },
    h("h1.brand", {}, h("img", { src: "dashboard/logo.svg", alt: "" }), "Moulin"),
    h("label", {}, "User", user),
    h("label", {}, "Password or token", password),
    trouble,
    button,
    h("p.aside", {}, "With a token, leave the user empty."),
  );
  document.title = "Log in · Moulin";
  document.body.className = "login";
  main.replaceChildren(form);
  user.focus();
}
