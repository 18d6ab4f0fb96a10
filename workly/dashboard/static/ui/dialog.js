// One modal dialog at a time. The browser's own element traps the focus, and gives it back on closing.
import { h } from "../core/dom.js";
import { redraw } from "../core/frame.js";
import { route } from "../core/router.js";
import { button } from "./controls.js";

let current = null;
let opened = 0;

/** `draw` is called for each frame, like any view. */
export function openDialog(label, draw, kind = "") {
  closeDialog();
  current = { key: ++opened, path: route.path, label, draw, kind };
}

export function closeDialog() {
  current = null;
  document.querySelector("dialog")?.close();
  redraw();
}

export const isDialogOpen = () => current !== null;

export function dialog() {
  if (current?.path !== route.path) return (current = null);
  const { key, label, draw, kind } = current;
  const onclose = () => current?.key === key && closeDialog();
  const onmount = (element) => element.showModal();
  // Only search closes on a click outside: a form would lose what was typed.
  const onclick = (event) => kind === "search" && event.target === event.currentTarget && closeDialog();
  return h("dialog", { key, class: kind, "aria-label": label, onmount, onclose, onclick }, draw());
}

/** A dialog that only shows something. */
export function openMessage(title, draw, kind) {
  const done = () => h("footer", button("Done", closeDialog));
  openDialog(title, () => h("div.sheet", h("h2", title), draw(), done()), kind);
}

/**
 * A dialog around a form. `submit` does the work, and may throw to keep the dialog open with its message.
 * `verb` labels the button, and may be a function.
 */
export function openForm({ title, form, fields, verb, submit, ready = () => true, danger = false, kind }) {
  async function finish() {
    const mine = current;
    await submit();
    if (current === mine) closeDialog();
  }
  function draw() {
    // Where harm can be done, Enter must not do it by reflex.
    const back = button("Go back", closeDialog, { autofocus: danger });
    const go = form.submitButton(typeof verb === "function" ? verb() : verb, { danger, disabled: !ready() });
    return form.element(
      finish,
      h("div.sheet", h("h2", title), fields(), form.problem(), h("footer", back, go)),
    );
  }
  openDialog(title, draw, kind);
}
