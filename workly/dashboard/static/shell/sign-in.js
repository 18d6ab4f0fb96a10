// What shows until the server has given us a role.
import { h } from "../core/dom.js";
import { session, signIn } from "../core/session.js";
import { notice } from "../ui/blocks.js";
import { closeDialog, isDialogOpen } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { logo } from "../ui/icons.js";
import { dropToasts } from "../ui/toasts.js";

let form = new Form();

export function gate() {
  // Neither must come back for whoever signs in next.
  if (isDialogOpen()) closeDialog();
  dropToasts();
  document.title = "Workly";
  if (!session.needsKey) {
    return session.problem && h("main.gate", logo(), notice("bad", `${session.problem} Trying again…`));
  }
  return h("main.gate", logo(), h("h1", "Sign in to Workly"), h("section.card", keyForm()));
}

function keyForm() {
  async function submit() {
    session.problem = "";
    await signIn(form.values.key.trim(), form.values);
    form = new Form();
  }
  const key = {
    type: "password",
    required: true,
    autocomplete: "current-password",
    hint: "The server's WORKLY_API_KEY, or an admin or read key made with it.",
    onmount: (input) => input.focus(),
  };
  return form.element(
    submit,
    h(
      "div.sheet",
      session.problem && notice("warn", session.problem),
      form.text("key", "API key", key),
      form.checkbox("keep", "Stay signed in on this device"),
      form.problem(),
      form.submitButton("Sign in"),
    ),
  );
}
