// A form's values live here rather than in its inputs, so a field that nobody touched keeps its exact value.
import { h } from "../core/dom.js";
import { redraw } from "../core/frame.js";
import { card, notice } from "./blocks.js";
import { button, options } from "./controls.js";
import { aboutField } from "./refusals.js";
import { toast } from "./toasts.js";

const EXACT_TEXT = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
const formOf = new WeakMap();
let made = 0;

/** The forms on screen that hold something which the user would be sorry to lose. */
export function unsavedForms(within = document) {
  return [...within.querySelectorAll("form")]
    .map((element) => formOf.get(element))
    .filter((form) => form?.isUnsaved);
}

export class Form {
  #id = `form-${++made}`;
  #busy = false;
  /** `{ text }`, with the `name` of the field that it is about, if there is one. */
  #error = null;
  #labels = new Map();
  /** What was typed for each number: its value would turn a half-typed "0.0" into "0". */
  #numerals = new Map();
  #saved;
  /** Whether to ask before what was typed is lost. */
  guarded = false;

  constructor(initial = {}) {
    this.opened = this.initial = this.#saved = initial;
    this.values = { ...initial };
  }

  get isUnsaved() {
    const isEdited = (name) => differ(this.values[name], this.#saved[name]);
    return this.guarded && !this.#busy && Object.keys(this.values).some(isEdited);
  }

  /** Leaving no longer asks, until something else is typed. */
  markSaved() {
    this.#saved = { ...this.values };
  }

  changed(name) {
    return differ(this.values[name], this.initial[name]);
  }

  set(name, value) {
    this.values[name] = value;
    this.#numerals.delete(name);
    if (this.#error?.name === name) this.#error = null;
    redraw();
  }

  /** Starts from newer values, and keeps the user's own changes. */
  rebase(latest) {
    for (const name in { ...this.initial, ...latest }) if (!this.changed(name)) this.set(name, latest[name]);
    this.initial = this.#saved = latest;
  }

  labelOf(name) {
    return this.#labels.get(name);
  }

  text(name, label, props) {
    return this.#field("input", name, label, { ...EXACT_TEXT, ...props });
  }

  /** Its value is a number, or null when it is blank. The server checks the range. */
  number(name, label, props) {
    const oninput = ({ target }) => {
      this.set(name, target.value === "" ? null : Number(target.value));
      this.#numerals.set(name, target.value);
    };
    return this.#field("input", name, label, {
      type: "number",
      step: "any",
      value: this.#numerals.get(name) ?? String(this.values[name] ?? ""),
      oninput,
      ...props,
    });
  }

  lines(name, label, props) {
    return this.#field("textarea", name, label, { ...EXACT_TEXT, class: "mono", rows: 3, ...props });
  }

  select(name, label, pairs, props) {
    return this.#field("select", name, label, props, options(pairs));
  }

  checkbox(name, label, hint) {
    const onchange = ({ target }) => this.set(name, target.checked);
    const checked = Boolean(this.values[name]);
    const box = h("input", { type: "checkbox", checked, onchange, ...this.#control(name, label) });
    return [
      h("label.check", { key: name }, box, h("span", label, hint && h("small.muted", hint))),
      this.#fieldProblem(name),
    ];
  }

  /** What went wrong, unless it is shown at its field. */
  problem() {
    return (
      this.#error &&
      !this.#error.name &&
      h(
        "div.problem",
        { onmount: (element) => element.scrollIntoView({ block: "nearest" }) },
        notice("bad", this.#error.text),
      )
    );
  }

  submitButton(label, { danger = false, disabled = false } = {}) {
    const kind = danger ? "primary danger" : "primary";
    return button(label, null, { type: "submit", kind, disabled, "aria-busy": this.#busy });
  }

  element(submit, ...content) {
    const onsubmit = async (event) => {
      event.preventDefault();
      if (this.#busy) return;
      this.#busy = true;
      this.#error = null;
      redraw();
      try {
        await submit();
        this.markSaved();
      } catch (error) {
        this.#refuse(error.message);
        if (!event.target.checkVisibility()) toast("bad", error.message); // It was closed meanwhile.
      }
      this.#busy = false;
      redraw();
    };
    return h("form", { key: this.#id, onsubmit, onmount: (element) => formOf.set(element, this) }, content);
  }

  #refuse(message) {
    const inputOf = (name) => document.getElementById(`${this.#id}-${name}`);
    const shown = new Map([...this.#labels].filter(([name]) => inputOf(name)));
    this.#error = aboutField(message, shown) ?? { text: message };
    if (!this.#error.name) return;
    const input = inputOf(this.#error.name);
    input.closest("details")?.setAttribute("open", "");
    input.focus({ preventScroll: true });
    input.scrollIntoView({ block: "center" });
  }

  #control(name, label, hint) {
    this.#labels.set(name, label);
    const id = `${this.#id}-${name}`;
    const invalid = this.#error?.name === name;
    const notes = [invalid && `${id}-problem`, hint && `${id}-hint`].filter(Boolean);
    return { id, "aria-invalid": invalid, "aria-describedby": notes.join(" ") || null };
  }

  #fieldProblem(name) {
    const props = { id: `${this.#id}-${name}-problem`, role: "alert" };
    return this.#error?.name === name && h("small.bad", props, this.#error.text);
  }

  #field(tag, name, label, { hint, ...props } = {}, ...children) {
    const control = {
      ...this.#control(name, label, hint),
      value: this.values[name] ?? "",
      oninput: ({ target }) => this.set(name, target.value),
    };
    return h(
      "div.field",
      { key: name },
      h("label", { for: control.id }, label),
      h(tag, { ...control, ...props }, children),
      this.#fieldProblem(name),
      hint && h("small.muted", { id: `${control.id}-hint` }, hint),
    );
  }
}

/** A blank, a clear box and a missing value are all the same to a form. */
export function differ(one, other) {
  const plain = (value) => JSON.stringify(value === false ? "" : (value ?? ""));
  return plain(one) !== plain(other);
}

export const fieldRow = (...fields) => h("div.fields", fields);

export const formSection = (title, ...fields) => card({ title }, h("div.padded.stack", fields));

/** The end of a form that fills a page. `back` is where to go without saving. */
export function formFooter(form, verb, back) {
  form.guarded = true;
  return [form.problem(), h("div.actions", form.submitButton(verb), button("Go back", back))];
}

/** What queue and schedule names must look like. */
export const NAME_RULE = {
  required: true,
  pattern: "[a-z0-9_\\-]{1,64}",
  hint: "Up to 64 lower-case letters, digits, dashes and underscores.",
};
