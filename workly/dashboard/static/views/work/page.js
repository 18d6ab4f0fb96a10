// One task or one run. They differ only in where they come from.
import { h } from "../../core/dom.js";
import { watch, watchOnce } from "../../core/resources.js";
import { path, pathOfId, queuePath, schedulePath, withQuery } from "../../core/urls.js";
import { curlCommand } from "../../text/curl.js";
import { changeAtOnce, confirmChange } from "../../ui/actions.js";
import { badge, workState } from "../../ui/badges.js";
import { card, exactly, facts, loaded, page, pageAbout } from "../../ui/blocks.js";
import { codeBlock, copyButton } from "../../ui/code.js";
import { action, button, idLink, link } from "../../ui/controls.js";
import { openMessage } from "../../ui/dialog.js";
import { labelLinks } from "../labels.js";
import { seconds } from "../shared/policy.js";
import { requestCard } from "../shared/request.js";
import { attemptsCard } from "./attempts.js";
import { functionOf, reportedProgress, resultCard } from "./outcome.js";
import { awaited, openSignal } from "./saved.js";

export function taskPage(id) {
  return pageAbout(watch(path`/tasks/${id}`), (task) => {
    const home = queuePath(task.queue);
    return workPage(
      task,
      "task",
      [
        ["/", "Queues"],
        [home, task.queue],
      ],
      [
        ["Queue", link(home, task.queue)],
        ["Lane", task.lane && link(`${withQuery(home, { lane: task.lane })}#lanes`, h("bdi", task.lane))],
        ["Group", idLink(task.group_id)],
        ["Workflow step", task.workflow_step && stepLink(task.workflow_step)],
        ["Labels", labelLinks(task.labels)],
        ["Idempotency key", task.idempotency_key && h("bdi.mono", task.idempotency_key)],
        ["Debounce key", task.debounce_key && h("bdi.mono", task.debounce_key)],
        ["Priority", task.priority],
        ["Most attempts", task.max_attempts],
        ["Timeout", task.timeout_seconds && seconds(task.timeout_seconds)],
        ["Expires", exactly(task.expires_at)],
      ],
    );
  });
}

export function runPage(id) {
  return pageAbout(watch(path`/runs/${id}`), (run) => {
    const home = schedulePath(run.schedule);
    return workPage(
      run,
      "run",
      [
        ["/schedules", "Schedules"],
        [home, run.schedule],
      ],
      [
        ["Schedule", link(home, run.schedule)],
        ["Started", run.trigger === "manual" ? "By hand" : "By the timetable"],
        ["Scheduled for", exactly(run.scheduled_for)],
        [
          "Workflow run",
          run.workflow_run_id && [
            idLink(run.workflow_run_id),
            " ",
            run.workflow_run_status && badge(run.workflow_run_status),
          ],
        ],
      ],
    );
  });
}

const stepLink = ({ run_id, workflow, name }) => link(pathOfId(run_id), `${name} of ${workflow}`);

function workPage(work, noun, parents, origin) {
  const marks = [copyButton("Copy the id", work.id), badge(workState(work))];
  const details = facts([
    ["Function", functionOf(work) && h("bdi.mono", functionOf(work))],
    ["Progress", reportedProgress(work)],
    ["Waits for", awaited(work)],
    ["Target", work.target && link(path`/targets/${work.target}`, work.target)],
    ...origin,
    ["Created", exactly(work.created_at)],
    ["Retried by hand", exactly(work.retried_at)],
    ["Ended", exactly(work.finished_at)],
    ["Callback", idLink(work.callback_task_id)],
  ]);
  return page(
    { title: work.id, mono: true, parents, marks, actions: actions(work, noun, parents.at(-1)[0]) },
    h(
      "div.with-side",
      h("div.stack", resultCard(work), attemptsCard(work), requestCard(work)),
      card({ title: "Details" }, h("div.padded", details)),
    ),
  );
}

function actions(work, noun, home) {
  const { id, state, attempt_count, workflow_step } = work;
  const own = pathOfId(id);
  const unfinished = state === "pending" || state === "running";
  const seen = { if_state: state, if_attempt_count: attempt_count };
  const retry = { path: `${own}/retry`, body: seen, done: `The ${noun} is due now.` };
  const resend = () =>
    confirmChange({
      ...retry,
      title: `Send this ${noun} again?`,
      text: "It has already succeeded, so the endpoint will get it once more.",
      verb: "Send again",
    });
  const cancel = () =>
    confirmChange({
      title: `Cancel this ${noun}?`,
      text:
        "It gets no more attempts. One that is in flight runs to its end." +
        (workflow_step ? " Its workflow's run fails." : ""),
      verb: `Cancel the ${noun}`,
      path: `${own}/cancel`,
      done: `Cancelled the ${noun}.`,
    });
  const erase = () =>
    confirmChange({
      title: "Delete this task?",
      text: "Its payload and attempts are erased, and its idempotency key is freed. This cannot be undone.",
      verb: "Delete the task",
      method: "DELETE",
      path: own,
      done: "Deleted the task.",
      then: home,
    });
  const replay = state === "succeeded" ? resend : () => changeAtOnce(retry);
  const hasStartedItsWorkflow = work.workflow && state === "succeeded"; // It would not start another.
  const again = unfinished
    ? state === "pending" && action(`retry_${noun}`, "Retry now", replay, { icon: "play" })
    : !hasStartedItsWorkflow && action(`retry_${noun}`, "Replay", replay, {
        icon: "replay",
        kind: state === "failed" ? "primary" : "",
      });
  return [
    action(`${noun}_delivery`, "Copy as curl", () => openCurl(own), { icon: "terminal" }),
    unfinished && action(`signal_${noun}`, "Send a signal", () => openSignal(work), { icon: "send" }),
    // A step is retried only with its run.
    workflow_step ? button("See the run", pathOfId(workflow_step.run_id)) : again,
    unfinished && action(`cancel_${noun}`, "Cancel", cancel, { icon: "close", kind: "danger" }),
    !unfinished &&
      noun === "task" &&
      action("erase_task", "Delete", erase, { icon: "trash", kind: "danger" }),
  ];
}

function openCurl(own) {
  const openedAt = performance.now();
  const draw = () => [
    h(
      "p.muted",
      "This is the request as Workly would send it. It is signed now, so receivers accept it for about five minutes.",
    ),
    loaded(watchOnce(`${own}/delivery`, openedAt), (request) => codeBlock("Command", curlCommand(request))),
  ];
  openMessage("Copy as curl", draw, "wide");
}
