// Brief word of how an action went. Errors stay until they are dismissed.
import { h } from "../core/dom.js";
import { redraw } from "../core/frame.js";
import { notice } from "./blocks.js";
import { iconButton } from "./controls.js";

const SHOWN_MS = 6000;
const MOST_AT_ONCE = 3;
let shown = [];
let made = 0;

export function toast(tone, content) {
  const id = ++made;
  shown = [...shown, { id, tone, content }].slice(-MOST_AT_ONCE);
  if (tone !== "bad") setTimeout(dismiss, SHOWN_MS, id);
  redraw();
}

function dismiss(id) {
  shown = shown.filter((each) => each.id !== id);
  redraw();
}

export function dropToasts() {
  shown = [];
}

export function toasts() {
  const draw = ({ id, tone, content }) =>
    h(
      "div.toast",
      { key: id },
      notice(
        tone,
        content,
        iconButton("close", "Dismiss", () => dismiss(id)),
      ),
    );
  return h("div.toasts", { "aria-live": "polite" }, shown.map(draw));
}
