// Shows bodies and commands as text, and copies them.
import { h } from "../core/dom.js";
import { remember } from "../core/router.js";
import { indented, isJson } from "../text/json.js";
import { count } from "../text/numbers.js";
import { iconButton } from "./controls.js";
import { redraw } from "../core/frame.js";

const LONGEST_COLOURED = 20_000;
const LONGEST_SHOWN = 100_000;
const TICK_SHOWN_MS = 1500;
let copied = { text: null, at: 0 };

export function copyButton(label, text) {
  const justCopied = copied.text === text && performance.now() - copied.at < TICK_SHOWN_MS;
  return iconButton(justCopied ? "check" : "copy", justCopied ? "Copied" : label, async () => {
    await copy(text);
    copied = { text, at: performance.now() };
    redraw();
  });
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Browsers offer the clipboard API only over HTTPS and on localhost.
  const supply = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply, { once: true });
  document.execCommand("copy");
}

/** JSON is indented and coloured. The button copies the text as it was given. */
export function codeBlock(label, text) {
  const drawn = remember("code blocks", () => new Map());
  if (!drawn.has(text)) drawn.set(text, h("code", highlighted(text)));
  const cut = `The first ${count(LONGEST_SHOWN)} of ${count(text.length)} characters. Copy it to get them all.`;
  return h(
    "div.code",
    h("pre", { tabindex: 0, role: "group", "aria-label": label }, drawn.get(text)),
    copyButton(`Copy the ${label.toLowerCase()}`, text),
    text.length > LONGEST_SHOWN && h("small.muted", cut),
  );
}

function highlighted(text) {
  if (text.length > LONGEST_COLOURED || !isJson(text)) return text.slice(0, LONGEST_SHOWN);
  return indented(text).map(([kind, token]) => (kind === "mark" ? token : h(`span.json-${kind}`, token)));
}

export function headerList(headers) {
  const rows = Object.entries(headers).map(([name, value]) => h("div", h("dt", name), h("dd", value)));
  return rows.length > 0 && h("dl.headers.mono", rows);
}
