// Search from anywhere: by id, idempotency key, or the name of a queue, schedule, group or page.
import { h } from "../core/dom.js";
import { redraw } from "../core/frame.js";
import { watch } from "../core/resources.js";
import { navigate } from "../core/router.js";
import { session } from "../core/session.js";
import { pathOfId, queuePath, schedulePath, withQuery } from "../core/urls.js";
import { clipped } from "../ui/blocks.js";
import { closeDialog, isDialogOpen, openDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { sections } from "./routes.js";

const ID = /\b(task|run|grp)_([0-9a-z]{26})\b/i;
const MOST_OF_A_KIND = 5;
const LONGEST_KEY = 256;
const LOOKUP = { every: 30_000, delay: 200 };

export function listenForSearchKeys() {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input, textarea, select");
    const asked = event.ctrlKey || event.metaKey ? event.key === "k" : event.key === "/" && !typing;
    if (!asked || !session.role || isDialogOpen()) return;
    event.preventDefault();
    openSearch();
  });
}

export function openSearch() {
  const state = { text: "", chosen: 0 };
  openDialog("Search", () => searchBox(state), "search");
}

function searchBox(state) {
  const found = results(state.text.trim());
  const chosen = Math.min(state.chosen, found.length - 1);
  const update = (changes) => {
    Object.assign(state, changes);
    redraw();
  };
  const go = ({ target }) => {
    closeDialog();
    navigate(target);
  };
  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    // Asked afresh, since Enter may follow a paste within one frame.
    const latest = results(state.text.trim());
    if (step) update({ chosen: (state.chosen + step + latest.length) % latest.length });
    else go(latest[state.chosen] ?? latest.at(-1));
  }
  const input = h("input", {
    role: "combobox",
    placeholder: "An id, an idempotency key or a name",
    "aria-label": "Search",
    "aria-expanded": true,
    "aria-controls": "results",
    "aria-activedescendant": `result-${chosen}`,
    maxlength: LONGEST_KEY,
    spellcheck: "false",
    autocapitalize: "off",
    oninput: ({ target }) => update({ text: target.value, chosen: 0 }),
    onkeydown,
  });
  const option = (result, at) =>
    h(
      "li",
      { id: `result-${at}`, role: "option", "aria-selected": at === chosen, onclick: () => go(result) },
      clipped(result.label),
      h("small.muted", result.kind),
    );
  return [
    h("div.search-field", icon("search"), input),
    h("ul", { id: "results", role: "listbox", "aria-label": "Results" }, found.map(option)),
  ];
}

function results(text) {
  const wanted = text.toLowerCase();
  const pages = sections()
    .filter(([, label]) => label.toLowerCase().includes(wanted))
    .map(([target, label]) => ({ kind: "Page", label, target }));
  if (!text) return pages;

  const named = (kind, items, pathOf) =>
    items
      .filter(({ name }) => name.includes(wanted))
      .sort((one, other) => one.name.length - other.name.length)
      .slice(0, MOST_OF_A_KIND)
      .map(({ name }) => ({ kind, label: name, target: pathOf(name) }));
  const lookUp = (collection, query) => {
    const { data, pending } = watch(`/${collection}`, query, LOOKUP);
    return data && !pending ? data[collection] : [];
  };
  const limit = MOST_OF_A_KIND;
  return [
    ...byId(text),
    ...lookUp("tasks", { idempotency_key: text, limit }).map(({ id, queue, state }) => ({
      kind: `Task in ${queue}, ${state}`,
      label: id,
      target: pathOfId(id),
    })),
    ...named("Queue", lookUp("queues"), queuePath),
    ...named("Schedule", lookUp("schedules"), schedulePath),
    ...lookUp("groups", { name: text, limit }).map(({ id, name, status }) => ({
      kind: `Group, ${status}`,
      label: name,
      target: pathOfId(id),
    })),
    ...pages,
    {
      kind: "Tasks with this idempotency key",
      label: text,
      target: withQuery("/tasks", { idempotency_key: text }),
    },
  ];
}

/** Finds an id even in a line pasted from a log, and in any case. */
function byId(text) {
  const [, prefix, rest] = text.match(ID) ?? [];
  if (!prefix) return [];
  const id = `${prefix.toLowerCase()}_${rest.toUpperCase()}`;
  return [{ kind: "Open by id", label: id, target: pathOfId(id) }];
}
