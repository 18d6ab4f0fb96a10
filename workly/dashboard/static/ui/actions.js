// Changes something on the server, says how it went, and refreshes the page.
import { fetchText, parseReply } from "../core/api.js";
import { h } from "../core/dom.js";
import { navigate, route } from "../core/router.js";
import { refreshNow } from "../core/resources.js";
import { action } from "./controls.js";
import { openForm } from "./dialog.js";
import { Form } from "./form.js";
import { once } from "./once.js";
import { toast } from "./toasts.js";

/**
 * `done` is the message of success, or a function that makes it from the reply and its status.
 * `then` is a page to go to, unless the user has gone elsewhere meanwhile.
 * Throws if the server refuses.
 */
export async function change({ method = "POST", path, body, done, then }) {
  const from = route.path;
  try {
    const { text, status } = await fetchText(method, path, body);
    const reply = parseReply(text);
    if (done) toast("good", typeof done === "function" ? done(reply, status) : done);
    if (then && route.path === from) navigate(then, { discard: true });
    return reply;
  } finally {
    refreshNow(); // A refusal often means that the page is out of date.
  }
}

/** A change at one click. Where the route takes `if_state`, its `body` should name the state on screen. */
export function changeAtOnce(request) {
  return once(request.path, () => change(request).catch((error) => toast("bad", error.message)));
}

/** A change that asks first. With `typed`, the user must type that name to go on. */
export function confirmChange({ title, text, verb, danger = true, typed, ...request }) {
  const form = new Form();
  const proof = () => form.text("name", `Type ${typed} to confirm`, { autofocus: true });
  openForm({
    title,
    form,
    danger,
    fields: () => [h("p", text), typed && proof()],
    verb,
    ready: () => !typed || form.values.name?.trim() === typed,
    submit: () => change(request),
  });
}

/** The button that pauses or resumes the queue, lane or schedule at `path`. */
export function pauseButton(path, { name, paused, auto_paused, held_until }, kind) {
  const stopped = paused || auto_paused || held_until;
  const [label, verb, icon] = stopped ? ["Resume", "resume", "play"] : ["Pause", "pause", "pause"];
  const noun = path.startsWith("/schedules/") ? "schedule" : path.includes("/lanes/") ? "lane" : "queue";
  return action(
    `${verb}_${noun}`,
    label,
    () => changeAtOnce({ path: `${path}/${verb}`, done: `${label}d ${name}.` }),
    { icon, kind, key: "pause" },
  );
}
