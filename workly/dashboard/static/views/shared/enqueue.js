// The dialog that enqueues one task.
import { h } from "../../core/dom.js";
import { pathOfId, queuePath } from "../../core/urls.js";
import { change } from "../../ui/actions.js";
import { link } from "../../ui/controls.js";
import { openForm } from "../../ui/dialog.js";
import { fieldRow, Form, NAME_RULE } from "../../ui/form.js";
import { newIdempotencyKey } from "../../ui/once.js";
import { requestFields, requestOf, requestValues } from "./request.js";

/** With no `queue`, the dialog asks for one. */
export function openEnqueue(queue, { lane } = {}) {
  const form = new Form({ queue, lane, ...requestValues({}) });
  const ownKey = newIdempotencyKey();
  const fields = () => [
    !queue && form.text("queue", "Queue", NAME_RULE),
    requestFields(form, { autofocus: Boolean(queue) }),
    h(
      "details",
      { onmount: (element) => (element.open = Boolean(lane)) },
      h("summary", "More options"),
      h(
        "div.stack",
        fieldRow(form.number("delay_seconds", "Delay (seconds)"), form.number("priority", "Priority")),
        fieldRow(form.text("lane", "Lane"), form.text("idempotency_key", "Idempotency key")),
      ),
    ),
  ];
  function submit() {
    const { delay_seconds, priority, lane, idempotency_key } = form.values;
    const repeated = idempotency_key ? "That key belongs to " : "An earlier try had enqueued ";
    return change({
      path: `${queuePath(form.values.queue)}/tasks`,
      body: {
        ...requestOf(form),
        delay_seconds,
        priority,
        lane: lane || undefined,
        idempotency_key: idempotency_key || ownKey,
      },
      done: ({ id }, status) => [
        status === 201 ? "Enqueued " : `Nothing was added. ${repeated}`,
        link(pathOfId(id), id, { class: "mono" }),
      ],
    });
  }
  openForm({
    title: queue ? `Enqueue into ${queue}` : "Enqueue a task",
    form,
    fields,
    verb: "Enqueue",
    submit,
    kind: "wide",
  });
}
