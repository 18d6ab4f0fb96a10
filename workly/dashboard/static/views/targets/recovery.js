// Brings a target back: enables it if need be, and replays its failed tasks, whatever their queues.
import { call } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { redraw } from "../../core/frame.js";
import { queuePath, targetPath, withQuery } from "../../core/urls.js";
import { plural, sum } from "../../text/numbers.js";
import { change } from "../../ui/actions.js";
import { notice } from "../../ui/blocks.js";
import { openForm } from "../../ui/dialog.js";
import { Form } from "../../ui/form.js";
import { toast } from "../../ui/toasts.js";

const SAMPLE_SIZE = 100;
const retryPath = (queue) => `${queuePath(queue)}/tasks:retry`;

export function openRecovery({ name, disabled }) {
  const form = new Form({ replay: true });
  const counted = {};
  countFailed(name)
    .then(
      (shares) => Object.assign(counted, { shares, total: sum(shares, ({ matched }) => matched) }),
      (error) => (counted.error = error),
    )
    .then(redraw);
  const replays = () => form.values.replay && counted.total > 0;

  function verdict() {
    const { shares, total, error } = counted;
    if (error) return notice("bad", error.message);
    if (!shares) return h("p.muted", "Counting its failed tasks…");
    if (!total) return h("p", "It has no failed task that can be replayed.");
    const tasks = plural(total, "failed task");
    const detail = `In the ${shares.length > 1 ? "queues" : "queue"} ${shares.map(({ queue }) => queue).join(", ")}. Each is sent again, with a new budget of attempts.`;
    return disabled
      ? form.checkbox("replay", `Replay its ${tasks}`, detail)
      : h("p", h("strong", tasks), ". ", detail);
  }
  function verb() {
    if (!replays()) return disabled ? "Enable" : "Replay";
    return `${disabled ? "Enable and replay" : "Replay"} ${plural(counted.total, "task")}`;
  }
  async function submit() {
    if (disabled) await change({ path: `${targetPath(name)}/enable`, done: `Enabled ${name}.` });
    if (!replays()) return;
    let total = 0;
    for (const { queue, as_of } of counted.shares) {
      total += (await change({ path: retryPath(queue), body: { target: name, as_of } })).retried;
    }
    toast("good", `Replaying ${plural(total, "task")}.`);
  }
  const leftOut = [
    disabled && "Events that were published while it was disabled made no task for it. ",
    "Tasks whose expiry has passed are replayed from their queue's page. ",
    "Runs of schedules and of workflows are retried from their own pages.",
  ];
  openForm({
    title: disabled ? "Enable this target" : "Replay its failed tasks",
    form,
    fields: () => [h("div", { role: "status" }, verdict()), h("p.muted", leftOut)],
    verb,
    ready: () => (disabled ? Boolean(counted.shares || counted.error) : replays()),
    submit,
  });
}

/** A dry run of the replay in each queue that has some of the target's failed tasks. */
async function countFailed(target) {
  const shares = [];
  for (const queue of await queuesToAsk(target)) {
    const { matched, as_of } = await call("POST", retryPath(queue), { target, dry_run: true });
    if (matched) shares.push({ queue, matched, as_of });
  }
  return shares;
}

async function queuesToAsk(target) {
  const { tasks, next_cursor } = await call(
    "GET",
    withQuery("/tasks", { target, state: "failed", limit: SAMPLE_SIZE }),
  );
  if (!next_cursor) return new Set(tasks.map(({ queue }) => queue).sort());
  // The older ones may be in any queue that has failed tasks.
  const { queues } = await call("GET", "/queues");
  return queues.filter(({ stats }) => stats.failed > 0).map(({ name }) => name);
}
