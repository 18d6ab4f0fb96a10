// API keys, besides the server's own.
import { h } from "../../core/dom.js";
import { watch } from "../../core/resources.js";
import { hasKey } from "../../core/session.js";
import { path } from "../../core/urls.js";
import { change, confirmChange } from "../../ui/actions.js";
import { badge } from "../../ui/badges.js";
import { card, clipped, empty, loaded, notice, page, when } from "../../ui/blocks.js";
import { codeBlock } from "../../ui/code.js";
import { action, capitalised } from "../../ui/controls.js";
import { openForm, openMessage } from "../../ui/dialog.js";
import { Form } from "../../ui/form.js";
import { table } from "../../ui/table.js";

const ROLES = {
  read: "Looks at everything but secrets, and changes nothing.",
  operator: "Looks as read does, and also pauses, resumes, retries, cancels, replays and triggers.",
  enqueue: "Adds tasks and groups. It cannot open this dashboard.",
  app: "Adds, reads and cancels tasks, and manages schedules. It cannot open this dashboard.",
  admin: "Does everything, which includes making keys.",
};

const LIMITED_BY_QUEUES = ["enqueue", "app"];

const COLUMNS = [
  { label: "Name", kind: "grow", cell: ({ name }) => clipped(name, "name") },
  { label: "Role", cell: ({ role }) => badge(role) },
  { label: "Queues", kind: "text", cell: ({ queues }) => clipped(queues?.join(", ") ?? "All") },
  { label: "Ends in", cell: ({ hint }) => hint ?? "" },
  { label: "Last used", cell: ({ last_used_at }) => (last_used_at ? when(last_used_at) : "") },
  { label: "Created", cell: ({ created_at }) => when(created_at) },
  {
    label: "Actions",
    kind: "buttons",
    cell: (key) => action("delete_api_key", "Revoke", () => askToRevoke(key), { kind: "small danger" }),
  },
];

export function keysPage() {
  const title = "API keys";
  if (!hasKey()) {
    const text =
      "Anyone who can reach it may do everything. Run workly serve with WORKLY_API_KEY set, then make more keys here.";
    return page({ title }, h("section.card", empty("This server asks for no key", text)));
  }
  const list = ({ api_keys }) =>
    api_keys.length
      ? table(COLUMNS, api_keys, ({ id }) => id)
      : empty("No keys yet", "Give each application and person a key of their own.");
  return page(
    {
      title,
      summary: "WORKLY_API_KEY is an admin key too, and is not listed.",
      actions: action("create_api_key", "New key", openNewKey, { icon: "plus", kind: "primary" }),
    },
    card({ title: "Keys" }, loaded(watch("/api-keys", {}, { every: 10_000 }), list)),
  );
}

function askToRevoke({ id, name, hint }) {
  confirmChange({
    title: "Revoke this key?",
    text: [
      "Whatever uses ",
      h("bdi.strong", name),
      hint && `, which ends in ${hint},`,
      " is refused within five seconds. This cannot be undone.",
    ],
    verb: "Revoke the key",
    method: "DELETE",
    path: path`/api-keys/${id}`,
    done: "Revoked the key.",
  });
}

function openNewKey() {
  const form = new Form({ role: "read", queues: "" });
  const fields = () => [
    form.text("name", "Name", { required: true }),
    form.select(
      "role",
      "Role",
      Object.keys(ROLES).map((role) => [role, capitalised(role)]),
      { hint: ROLES[form.values.role] },
    ),
    LIMITED_BY_QUEUES.includes(form.values.role) &&
      form.text("queues", "Queues", { placeholder: "All", hint: "Such as: emails, billing-*" }),
  ];
  async function submit() {
    const { name, role } = form.values;
    const typed = LIMITED_BY_QUEUES.includes(role) ? form.values.queues.trim() : "";
    const queues = typed.match(/[^\s,]+/g);
    if (typed && !queues) throw new Error("queues: name a queue, or leave this blank for all of them");
    const { key } = await change({ path: "/api-keys", body: { name, role, queues } });
    openMessage("Your new key", () => [
      notice("warn", "Copy it now. It is not shown again."),
      codeBlock("Key", key),
    ]);
  }
  openForm({ title: "New key", form, fields, verb: "Create", submit });
}
