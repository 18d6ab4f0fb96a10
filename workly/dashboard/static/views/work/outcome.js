// What a task or run does, how far it has come, and what it gave.
import { h } from "../../core/dom.js";
import { watch, watchOnce } from "../../core/resources.js";
import { remember } from "../../core/router.js";
import { pathOfId } from "../../core/urls.js";
import { percent } from "../../text/numbers.js";
import { card, loaded } from "../../ui/blocks.js";
import { codeBlock } from "../../ui/code.js";

const NOT_TEXT = /[\0\uFFFD]/;

/** The name of the function that it calls, if any. A run has no labels, so its body is read. */
export function functionOf({ labels, schedule, payload }) {
  if (!schedule || !payload) return labels?.function;
  return remember("function", () => {
    const call = JSON.parse(payload);
    return call?.workly === 1 && typeof call.function === "string" ? call.function : undefined;
  });
}

export function reportedProgress({ progress, progress_message }) {
  const known = progress !== undefined;
  const meaning = { role: "progressbar", "aria-label": "Progress", "aria-valuenow": progress * 100 };
  return (
    (known || progress_message) && [
      known &&
        h(
          "div.progress",
          h("div.track", meaning, h("i.info", { style: { width: `${progress * 100}%` } })),
          h("small.muted", percent(progress, 1)),
        ),
      progress_message && h("small.muted", h("bdi", progress_message)),
    ]
  );
}

/** Whether `resultCard` shows this attempt's response, so that the timeline need not. */
export const isShownAsResult = ({ outcome, response_body, response_truncated }) =>
  outcome === "success" && Boolean(response_body) && !response_truncated;

export function resultCard({ id, state }) {
  if (state !== "succeeded") return null;
  const own = pathOfId(id);
  const last = watch(`${own}/attempts`).data?.attempts.at(-1);
  if (last?.outcome !== "success") return null;
  const note = (text) => h("p.padded.muted", text);
  if (last.response_truncated) {
    return card({ title: "Result" }, note("The response was too long or broke off, so there is none."));
  }
  const show = ({ text }) =>
    NOT_TEXT.test(text)
      ? note("It is not text. The API gives its bytes.")
      : h("div.padded", codeBlock("Result", text));
  // Only a scrub changes an attempt's result, and to ask again just after a replay would be an error.
  const result = () => watchOnce(`${own}/result`, `${last.id} ${!last.response_body}`, (text) => ({ text }));
  return isShownAsResult(last) && card({ title: "Result" }, loaded(result(), show));
}
