// Replays or cancels many tasks of a queue, having first asked the server how many that would be.
import { call } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { redraw } from "../../core/frame.js";
import { queuePath } from "../../core/urls.js";
import { plural } from "../../text/numbers.js";
import { change } from "../../ui/actions.js";
import { facts, notice } from "../../ui/blocks.js";
import { openForm } from "../../ui/dialog.js";
import { Form } from "../../ui/form.js";

/** The filters that the task list and the bulk actions have in common. */
export const BULK_FILTERS = {
  last_error: "Error",
  lane: "Lane",
  group_id: "Group",
  created_after: "Created after",
  created_before: "Created before",
};

const PACES = [
  ["", "As fast as the queue allows"],
  ["60", "Spread over 1 minute"],
  ["600", "Spread over 10 minutes"],
  ["3600", "Spread over 1 hour"],
  ["86400", "Spread over 1 day"],
];

export function openReplay(queue, filter = {}) {
  openBulk(queue, filter, {
    route: "retry",
    verb: "Replay",
    noun: "failed task",
    effect: "Each is sent again, with a new budget of attempts.",
    none: "No failed task matches. Tasks past their expiry are replayed only under the cause “expired”.",
    fields: (form) => !queue.lanes?.ordered && form.select("spread", "Pace", PACES),
    done: ({ retried }) => `Replaying ${plural(retried, "task")}.`,
  });
}

export function openCancel(queue, filter = {}) {
  openBulk(queue, filter, {
    route: "cancel",
    verb: "Cancel",
    noun: "pending task",
    effect: "Delayed and retrying tasks are among them. Attempts in flight carry on.",
    none: "No pending task matches.",
    danger: true,
    done: ({ cancelled }) => `Cancelled ${plural(cancelled, "task")}.`,
  });
}

function openBulk(queue, filter, { route, verb, noun, effect, none, fields, danger, done }) {
  const path = `${queuePath(queue.name)}/tasks:${route}`;
  const form = new Form();
  const dryRun = {};
  call("POST", path, { ...filter, dry_run: true })
    .then(
      ({ matched }) => (dryRun.matched = matched),
      (error) => (dryRun.error = error),
    )
    .then(redraw);

  function verdict() {
    const { matched, error } = dryRun;
    if (error) return notice("bad", error.message);
    if (matched === undefined) return h("p.muted", "Counting…");
    return matched ? h("p", h("strong", plural(matched, noun)), ". ", effect) : h("p", none);
  }
  const scope = Object.entries(filter).map(([name, value]) => [BULK_FILTERS[name], h("bdi", value)]);
  openForm({
    title: `${verb} ${noun}s`,
    form,
    danger,
    fields: () => [
      facts([["Queue", queue.name], ...scope]),
      h("div", { role: "status" }, verdict()),
      fields?.(form),
    ],
    verb: () => (dryRun.matched ? `${verb} ${plural(dryRun.matched, "task")}` : verb),
    ready: () => dryRun.matched > 0,
    submit: () =>
      change({ path, body: { ...filter, spread_seconds: Number(form.values.spread) || undefined }, done }),
  });
}
