// Lists of tasks: all of them, a queue's or a group's.
import { h } from "../../core/dom.js";
import { watch } from "../../core/resources.js";
import { choice, here, navigate, route } from "../../core/router.js";
import { pathOfId, queuePath } from "../../core/urls.js";
import { formatTime, localInput } from "../../text/time.js";
import { card, clipped, empty, loaded, page, when } from "../../ui/blocks.js";
import { action, button, filterChip, link, options, stateFilter, textFilter } from "../../ui/controls.js";
import { openForm } from "../../ui/dialog.js";
import { fieldRow, Form } from "../../ui/form.js";
import { cursorPager, heldNote, isAimingAt, PAGE_SIZE, table } from "../../ui/table.js";
import { BULK_FILTERS, openCancel, openReplay } from "../shared/bulk.js";
import { openEnqueue } from "../shared/enqueue.js";
import { suggestLanes, suggestQueues } from "../shared/suggestions.js";
import { ATTEMPTS, RESULT, STATE } from "./columns.js";

export const TASK_STATES = ["pending", "running", "succeeded", "failed", "cancelled"];
const PHASES = ["due", "scheduled", "retrying", "unfinished"];
const SORTS = new Map([
  ["", { label: "Newest first" }],
  ["oldest", { label: "Oldest first", order: "asc" }],
  ["due", { label: "Due soonest", sort: "run_at" }],
  ["attempted", { label: "Last attempted", sort: "last_attempt_at" }],
  ["attempts", { label: "Most attempts", sort: "attempt_count" }],
]);

export function tasksPage() {
  return page(
    {
      title: "Tasks",
      actions: [
        button("Find by label", "/labels", { icon: "search" }),
        action("enqueue", "Enqueue", () => openEnqueue(), { icon: "send" }),
      ],
    },
    tasksCard(),
  );
}

/** The tasks that the URL's filters match, within a `queue` or a `group` if one is given. */
export function tasksCard({ queue, group } = {}) {
  const state = choice("state", TASK_STATES);
  const phase = choice("phase", PHASES);
  const sortName = choice("sort", [...SORTS.keys()]);
  const { sort, order } = SORTS.get(sortName);
  const { cursor, idempotency_key } = route.query;
  const filter = Object.fromEntries(
    Object.keys(BULK_FILTERS)
      .map((name) => [name, route.query[name]])
      .filter(([, value]) => value),
  );
  const scope = { queue: queue?.name ?? route.query.queue, ...(group && { group_id: group.id }) };
  const query = { ...filter, ...scope, state, phase, idempotency_key, sort, order, cursor, limit: PAGE_SIZE };
  const found = watch("/tasks", query, { every: 3000, held: () => isAimingAt("tasks") });

  const filtered = state || phase || idempotency_key || route.query.queue || Object.keys(filter).length;
  const nothing = () =>
    filtered
      ? empty("No task matches", null, button("Clear the filters", route.path, { kind: "small" }))
      : empty("No tasks");
  // The bulk routes have no filter for a phase or an idempotency key, so they would take more than is listed.
  const bulk = queue && !phase && !idempotency_key && bulkButton(queue, state, filter);
  return card(
    {
      title: queue || group ? "Tasks" : "All tasks",
      id: "tasks",
      note: heldNote("tasks"),
      tools: [bulk, stateFilter(TASK_STATES, phase ? null : state)],
    },
    filters(queue, sortName),
    loaded(found, ({ tasks, next_cursor }) => [
      tasks.length ? table(taskColumns(queue), tasks, ({ id }) => id) : nothing(),
      cursorPager(next_cursor),
    ]),
  );
}

function bulkButton(queue, state, filter) {
  if (state === "failed")
    return action("retry_matching", "Replay these", () => openReplay(queue, filter), {
      icon: "replay",
      kind: "small",
    });
  return (
    state === "pending" &&
    action("cancel_matching", "Cancel these", () => openCancel(queue, filter), {
      icon: "close",
      kind: "small",
    })
  );
}

function filters(queue, sortName) {
  const onchange = ({ target }) => navigate(here({ sort: target.value }));
  const chip = (name, show) => filterChip(BULK_FILTERS[name], name, show);
  const time = (text) => (Date.parse(text) ? formatTime(text, "exact") : text);
  return h(
    "div.filters",
    !queue && textFilter("Queue", "queue", { suggest: suggestQueues }),
    textFilter("Lane", "lane", { suggest: queue && suggestLanes(queue.name) }),
    textFilter("Idempotency key", "idempotency_key"),
    button("Created", openPeriod, { icon: "clock" }),
    h(
      "select",
      { "aria-label": "Order", value: sortName, onchange },
      options([...SORTS].map(([name, { label }]) => [name, label])),
    ),
    filterChip("Only", "phase"),
    [chip("last_error"), chip("group_id"), chip("created_after", time), chip("created_before", time)],
  );
}

function openPeriod() {
  const names = ["created_after", "created_before"];
  const each = (valueOf) => Object.fromEntries(names.map((name) => [name, valueOf(name)]));
  const form = new Form(each((name) => localInput(route.query[name])));
  // The field shows no seconds, so a bound that was not touched keeps its own text.
  const boundOf = (name) =>
    form.changed(name) ? form.values[name] && new Date(form.values[name]).toISOString() : route.query[name];
  openForm({
    title: "When the tasks were created",
    form,
    fields: () =>
      fieldRow(names.map((name) => form.text(name, BULK_FILTERS[name], { type: "datetime-local" }))),
    verb: "Apply",
    submit: () => navigate(here(each(boundOf))),
  });
}

export function taskColumns(queue) {
  const identity = ({ id, method, url, workflow, labels, lane, idempotency_key }) => [
    link(pathOfId(id), id, { class: "name mono" }),
    h(
      "p.detail.muted",
      lane && clipped(lane, "tag"),
      idempotency_key && clipped(idempotency_key, "tag"),
      clipped(workflow ? `Workflow ${workflow}` : (labels?.function ?? `${method} ${url}`)),
    ),
  ];
  return [
    { label: "Task", kind: "grow", cell: identity },
    !queue && { label: "Queue", cell: (task) => link(queuePath(task.queue), clipped(task.queue)) },
    STATE,
    RESULT,
    ATTEMPTS,
    { label: "Created", kind: "number", cell: ({ created_at }) => when(created_at) },
  ];
}
