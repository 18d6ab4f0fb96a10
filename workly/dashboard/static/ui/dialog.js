// One modal dialog at a time, and the question that may lie over it.
// The browser's own element traps the focus, and gives it back on closing.
import { h } from "../core/dom.js";
import { redraw } from "../core/frame.js";
import { leaving, route } from "../core/router.js";
import { button } from "./controls.js";
import { unsavedForms } from "./form.js";

let current = null;
let question = null;
let opened = 0;

leaving.hasUnsaved = () => unsavedForms().length > 0;
leaving.ask = (leave) => askToDiscard(unsavedForms(), leave);

/** `draw` is called for each frame, like any view. */
export function openDialog(label, draw, kind = "") {
  closeDialog();
  current = { key: ++opened, path: route.path, label, draw, kind };
}

export function closeDialog() {
  current = question = null;
  document.querySelector("dialog")?.close();
  redraw();
}

export const isDialogOpen = () => current !== null || question !== null;

export function dialog() {
  if (current?.path !== route.path) current = null;
  if (question?.path !== route.path) question = null;
  return [current && mainDialog(current), question && questionDialog(question)];
}

const onmount = (element) => element.showModal();

function mainDialog({ key, label, draw, kind }) {
  const onclose = () => current?.key === key && closeDialog();
  // Only search closes on a click outside: a form would lose what was typed.
  const onclick = (event) => kind === "search" && event.target === event.currentTarget && closeDialog();
  // Escape is taken as a key, since a browser does not always let the `cancel` event be refused.
  function onkeydown(event) {
    if (event.key !== "Escape" || event.isComposing) return;
    event.preventDefault();
    dismiss();
  }
  return h("dialog", { key, class: kind, "aria-label": label, onmount, onclose, onclick, onkeydown }, draw());
}

function dismiss() {
  const unsaved = unsavedForms(document.querySelector("dialog"));
  if (unsaved.length) askToDiscard(unsaved, closeDialog);
  else closeDialog();
}

function askToDiscard(forms, leave) {
  question = { key: ++opened, path: route.path, forms, leave };
  redraw();
}

function questionDialog({ key, forms, leave }) {
  const title = "Discard what you typed?";
  function close() {
    if (question?.key !== key) return;
    question = null;
    document.querySelector("dialog[role=alertdialog]")?.close();
    redraw();
  }
  function discard() {
    for (const form of forms) form.markSaved();
    close();
    leave();
  }
  return h(
    "dialog",
    { key, role: "alertdialog", "aria-label": title, onmount, onclose: close },
    h(
      "div.sheet",
      h("h2", title),
      h("p", "It has not been saved."),
      h(
        "footer",
        button("Keep editing", close, { autofocus: true }),
        button("Discard", discard, { kind: "danger" }),
      ),
    ),
  );
}

/** A dialog that only shows something. If that is a block of code, Enter copies it, even while it loads. */
export function openMessage(title, draw, kind) {
  let sheet;
  let entered = false;
  function offerToCopy() {
    const copy = sheet === document.activeElement && sheet.querySelector(".code button");
    if (!copy) return;
    copy.focus({ preventScroll: true });
    if (entered) copy.click();
  }
  // The focus starts on the sheet. On Done, a second Enter would close what the first had opened.
  const props = {
    tabindex: -1,
    autofocus: true,
    style: { outline: "none" },
    onmount: (element) => (sheet = element),
    onkeydown: (event) => (entered ||= event.key === "Enter"),
  };
  function drawSheet() {
    queueMicrotask(offerToCopy); // Once this frame is on the page.
    return h("div.sheet", props, h("h2", title), draw(), h("footer", button("Done", closeDialog)));
  }
  openDialog(title, drawSheet, kind);
}

/**
 * A dialog around a form. `submit` does the work, and may throw to keep the dialog open with its message.
 * If it waits before it writes, it can ask its argument whether the dialog is still open.
 * `verb` labels the button, and may be a function.
 */
export function openForm({ title, form, fields, verb, submit, ready = () => true, danger = false, kind }) {
  form.guarded = !danger; // A confirmation holds nothing worth keeping.
  async function finish() {
    const mine = current;
    const isOpen = () => current === mine;
    await submit(isOpen);
    if (isOpen()) closeDialog();
  }
  function draw() {
    // Where harm can be done, Enter must not do it by reflex.
    const back = button("Go back", dismiss, { autofocus: danger });
    const go = form.submitButton(typeof verb === "function" ? verb() : verb, { danger, disabled: !ready() });
    return form.element(
      finish,
      h("div.sheet", h("h2", title), fields(), form.problem(), h("footer", back, go)),
    );
  }
  openDialog(title, draw, kind);
}
