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
  const form = new Form();
  const counts = {};
  async function countTasks(dryRun) {
    const { matched, as_of } = await dryRun({ include_expired: true });
    const unexpired = (await dryRun({ as_of })).matched;
    Object.assign(counts, { unexpired, expired: matched - unexpired });
    // If every task that the user saw has expired, those are the ones that they mean.
    form.set("include_expired", counts.expired > 0 && !unexpired);
    form.markSaved();
    return as_of;
  }
  openBulk(queue, filter, {
    route: "retry",
    verb: "Replay",
    noun: "failed task",
    effect: "Each is sent again, with a new budget of attempts.",
    none: "No failed task matches. A step of a workflow is left out here: retry its run instead.",
    form,
    countTasks,
    matched: () => counts.unexpired + (form.values.include_expired ? counts.expired : 0),
    fields: () => [
      counts.expired > 0 &&
        form.checkbox("include_expired", `Include ${plural(counts.expired, "task")} whose expiry has passed`),
      !queue.lanes?.ordered && form.select("spread", "Pace", PACES),
    ],
    options: () => ({
      spread_seconds: Number(form.values.spread) || undefined,
      include_expired: form.values.include_expired,
    }),
    done: ({ retried }) => `Replaying ${plural(retried, "task")}.`,
  });
}

export function openCancel(queue, filter = {}) {
  let counted;
  openBulk(queue, filter, {
    route: "cancel",
    verb: "Cancel",
    noun: "pending task",
    effect:
      "Delayed and retrying tasks are among them. Attempts in flight carry on. " +
      "Cancelling a workflow's step fails its run.",
    none: "No pending task matches.",
    danger: true,
    countTasks: async (dryRun) => (counted = await dryRun()).as_of,
    matched: () => counted.matched,
    done: ({ cancelled }) => `Cancelled ${plural(cancelled, "task")}.`,
  });
}

/**
 * `countTasks` makes the dry runs and returns their `as_of`, which keeps the action to the tasks that were
 * counted. After that, `matched()` says how many they are.
 */
function openBulk(queue, filter, kind) {
  const { route, verb, noun, effect, none, danger, done, form = new Form(), fields, options } = kind;
  const path = `${queuePath(queue.name)}/tasks:${route}`;
  let as_of, error;
  kind
    .countTasks((more) => call("POST", path, { ...filter, ...more, dry_run: true }))
    .then(
      (time) => (as_of = time),
      (cause) => (error = cause),
    )
    .then(redraw);
  const matched = () => (as_of ? kind.matched() : 0);

  function verdict() {
    if (error) return notice("bad", error.message);
    if (!as_of) return h("p.muted", "Counting…");
    return matched() ? h("p", h("strong", plural(matched(), noun)), ". ", effect) : h("p", none);
  }
  const scope = Object.entries(filter).map(([name, value]) => [BULK_FILTERS[name], h("bdi", value)]);
  openForm({
    title: `${verb} ${noun}s`,
    form,
    danger,
    fields: () => [
      facts([["Queue", queue.name], ...scope]),
      h("div", { role: "status" }, verdict()),
      fields?.(),
    ],
    verb: () => (matched() ? `${verb} ${plural(matched(), "task")}` : verb),
    ready: () => matched() > 0,
    submit: () => change({ path, body: { ...filter, ...options?.(), as_of }, done }),
  });
}
