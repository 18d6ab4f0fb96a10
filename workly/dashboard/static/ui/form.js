// A form's values live here rather than in its inputs, so a field that nobody touched keeps its exact value.
import { h } from "../core/dom.js";
import { redraw } from "../core/frame.js";
import { card, notice } from "./blocks.js";
import { button, options } from "./controls.js";
import { toast } from "./toasts.js";

const EXACT_TEXT = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
let made = 0;

export class Form {
  #id = `form-${++made}`;
  #busy = false;
  #error = "";

  constructor(initial = {}) {
    this.initial = initial;
    this.values = { ...initial };
  }

  changed(name) {
    return (this.values[name] ?? "") !== (this.initial[name] ?? "");
  }

  set(name, value) {
    this.values[name] = value;
    redraw();
  }

  text(name, label, props) {
    return this.#field("input", name, label, { ...EXACT_TEXT, ...props });
  }

  /** Its value is a number, or null when it is blank. The server checks the range. */
  number(name, label, props) {
    const oninput = ({ target }) => this.set(name, target.value === "" ? null : Number(target.value));
    // Not bound to the present value, which would turn a half-typed "0.0" into "0".
    return this.#field("input", name, label, {
      type: "number",
      step: "any",
      value: this.initial[name] ?? "",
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
    const box = h("input", { type: "checkbox", checked: Boolean(this.values[name]), onchange });
    return h("label.check", { key: name }, box, h("span", label, hint && h("small.muted", hint)));
  }

  problem() {
    return (
      this.#error &&
      h(
        "div.problem",
        { onmount: (element) => element.scrollIntoView({ block: "nearest" }) },
        notice("bad", this.#error),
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
      this.#error = "";
      redraw();
      try {
        await submit();
      } catch (error) {
        this.#error = error.message;
        if (!event.target.checkVisibility()) toast("bad", error.message); // It was closed meanwhile.
      }
      this.#busy = false;
      redraw();
    };
    return h("form", { key: this.#id, onsubmit }, content);
  }

  #field(tag, name, label, { hint, ...props } = {}, ...children) {
    const id = `${this.#id}-${name}`;
    const control = {
      id,
      value: this.values[name] ?? "",
      oninput: ({ target }) => this.set(name, target.value),
      "aria-describedby": hint && `${id}-hint`,
      // The server's messages begin with the field that they are about.
      "aria-invalid": this.#error.startsWith(`${name.replaceAll(".", ": ")}:`),
    };
    return h(
      "div.field",
      { key: name },
      h("label", { for: id }, label),
      h(tag, { ...control, ...props }, children),
      hint && h("small.muted", { id: `${id}-hint` }, hint),
    );
  }
}

export const fieldRow = (...fields) => h("div.fields", fields);

export const formSection = (title, ...fields) => card({ title }, h("div.padded.stack", fields));

/** The end of a form that fills a page. `back` is where to go without saving. */
export function formFooter(form, verb, back) {
  return [form.problem(), h("div.actions", form.submitButton(verb), button("Go back", back))];
}

/** What queue and schedule names must look like. */
export const NAME_RULE = {
  required: true,
  pattern: "[a-z0-9_\\-]{1,64}",
  hint: "Up to 64 lower-case letters, digits, dashes and underscores.",
};
