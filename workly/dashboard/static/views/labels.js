// Finds tasks in every queue by their labels, and erases what it finds.
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/frame.js";
import { watch } from "../core/resources.js";
import { here, navigate, remember, route } from "../core/router.js";
import { withQuery } from "../core/urls.js";
import { plural } from "../text/numbers.js";
import { change } from "../ui/actions.js";
import { card, clipped, empty, facts, loaded, notice, page } from "../ui/blocks.js";
import { action, filterChip, link } from "../ui/controls.js";
import { openForm } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { cursorPager, heldNote, isAimingAt, PAGE_SIZE, table } from "../ui/table.js";
import { taskColumns } from "./work/list.js";

// In the page's URL a label is `label.KEY=VALUE`.
const PREFIX = "label.";
const LABEL = /^([a-z0-9_.-]{1,64})[:=](.+)$/s;
const ERASE = "/tasks:erase";

/** Links to the search for each of a task's labels. */
export function labelLinks(labels) {
  const one = ([key, value]) =>
    link(withQuery("/labels", { [PREFIX + key]: value }), clipped(`${key}:${value}`), { class: "tag" });
  return labels && h("div.labels", Object.entries(labels).map(one));
}

export function labelsPage() {
  const pairs = Object.entries(route.query)
    .filter(([name, value]) => name.startsWith(PREFIX) && value)
    .map(([name, value]) => [name.slice(PREFIX.length), value]);
  const labels = pairs.length > 0 && Object.fromEntries(pairs);
  const erase = () => openErase(labels);
  return page(
    {
      title: "Labels",
      parents: [["/tasks", "Tasks"]],
      summary: "Find the tasks of one customer, order or function, in every queue.",
    },
    card(
      {
        title: "Tasks",
        id: "tasks",
        note: heldNote("tasks"),
        tools:
          labels && action("erase_matching", "Erase these", erase, { icon: "trash", kind: "small danger" }),
      },
      searchBar(pairs),
      labels ? matches(labels) : empty("Enter a label", "With several, a task must have them all."),
    ),
  );
}

const asTexts = (labels) => Object.entries(labels).map((pair) => pair.join(":"));

function searchBar(pairs) {
  const typed = remember("label", () => ({ isMalformed: false }));
  function onsubmit(event) {
    event.preventDefault();
    const [, key, value] = event.target.elements.label.value.trimStart().match(LABEL) ?? [];
    typed.isMalformed = !key;
    if (!key) return redraw();
    event.target.reset();
    navigate(here({ [PREFIX + key]: value }));
  }
  const input = h("input.filter", {
    name: "label",
    placeholder: "customer:42",
    "aria-label": "Label",
    "aria-invalid": typed.isMalformed,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const rule =
    "Write a label as key:value. A key has lower-case letters, digits, dots, dashes and underscores.";
  return [
    h(
      "form.filters",
      { role: "search", onsubmit },
      input,
      h("button.button", pairs.length ? "Narrow" : "Find"),
      pairs.map(([key]) => filterChip(key, PREFIX + key)),
    ),
    typed.isMalformed && h("div.padded", notice("bad", rule)),
  ];
}

function matches(labels) {
  const query = { label: asTexts(labels), cursor: route.query.cursor, limit: PAGE_SIZE };
  const found = watch("/tasks", query, { every: 3000, held: () => isAimingAt("tasks") });
  return loaded(found, ({ tasks, next_cursor }) => [
    tasks.length
      ? table(taskColumns(), tasks, ({ id }) => id)
      : empty("No task matches", "A value must match exactly, case included."),
    cursorPager(next_cursor),
  ]);
}

const countOf = async (filter) => (await call("POST", ERASE, { ...filter, dry_run: true })).matched;

/** The filter ends at the newest match, so that a task which arrives while the user reads is spared. */
async function countExisting(labels) {
  const { tasks } = await call("GET", withQuery("/tasks", { label: asTexts(labels), limit: PAGE_SIZE }));
  if (!tasks.length) return { matched: 0 };
  const newest = Math.max(...tasks.map(({ created_at }) => Date.parse(created_at)));
  const filter = { labels, created_before: new Date(newest + 1).toISOString() };
  return { filter, matched: await countOf(filter) };
}

function openErase(labels) {
  const counted = {};
  countExisting(labels)
    .then(
      (found) => Object.assign(counted, found),
      (error) => (counted.error = error),
    )
    .then(redraw);

  function verdict() {
    const { matched, error } = counted;
    if (error) return notice("bad", error.message);
    if (matched === undefined) return h("p.muted", "Counting…");
    if (!matched) return h("p", "No task matches.");
    return h(
      "p",
      h("strong", plural(matched, "task")),
      ", in every queue and state. Unfinished ones are cancelled. Requests, attempts, results and checkpoints " +
        "are erased, and this cannot be undone. Tasks that arrive from now on stay.",
    );
  }
  async function submit(isOpen) {
    // A debounce can give an older task these labels, and retention can take one away.
    const shown = counted.matched;
    counted.matched = await countOf(counted.filter);
    if (!isOpen()) return;
    if (counted.matched !== shown)
      throw new Error("The count has changed, so nothing was erased. Check it again.");
    await change({
      path: ERASE,
      body: counted.filter,
      done: ({ erased }) => `Erased ${plural(erased, "task")}.`,
    });
  }
  openForm({
    title: "Erase tasks",
    form: new Form(),
    danger: true,
    fields: () => [
      facts(Object.entries(labels).map(([key, value]) => [key, h("bdi", value)])),
      h("div", { role: "status" }, verdict()),
    ],
    verb: () => (counted.matched ? `Erase ${plural(counted.matched, "task")}` : "Erase"),
    ready: () => counted.matched > 0,
    submit,
  });
}
