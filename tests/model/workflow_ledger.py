"""What must hold of the runs of workflows after every commit, and of every request that a step is sent."""

from collections import Counter

from workly.store import groups, tasks, workflow_runs

_WRITES = {f"after {name}" for name in ("transaction", "insert", "start", "save_columns")}


class WorkflowLedger:
    def __init__(self, world, *, is_calm):
        self.world, self.is_calm = world, is_calm
        self.runs, self.tasks, self.seen = {}, {}, Counter()
        self._groups, self._inputs, self._queue_ids = {}, {}, set()
        self._sent, self._read_points = {}, {}

    @staticmethod
    def result_of(task_id, number):
        return f"{task_id} {number}"

    async def watch(self, work):
        points = work.points[self._read_points.get(work, 0) :]
        self._read_points[work] = len(work.points)
        if _WRITES.intersection(points):
            await self._read(work)
        if work.is_over and work.name == "trigger_workflow" and work.result:
            assert work.result.reply.id in self.runs, "a run was acknowledged and not committed"
        for delivery in self.world.receiver.deliveries[len(self._sent) :]:
            self._check_delivery(delivery)

    async def _read(self, work):
        db, before = self.world.db, self.runs
        self.runs = await workflow_runs.by_id(
            db, await self.world.column("SELECT id FROM workflow_runs ORDER BY id")
        )
        self.runs = dict(sorted(self.runs.items()))
        self.tasks = {task.id: task for task in await tasks.by_id(db, await self.world.task_ids())}
        self._groups = {group.id: group for group in await groups.page(db, 0, "", "", "", 1000)}
        self._queue_ids = set(await self.world.column("SELECT id FROM queues WHERE deleted_at IS NULL"))
        self._inputs |= await workflow_runs.inputs(db, self.runs.keys() - before.keys())
        assert self.runs.keys() >= before.keys(), "a run was lost"
        for run in self.runs.values():
            self._check_run(run)
            if run.id in before:
                self._check_change(work, before[run.id], run)
        keys = [run.record.idempotency_key for run in self.runs.values() if run.record.idempotency_key]
        assert len(keys) == len(set(keys)), "a key started two runs"
        owned = {state.task_id for run in self.runs.values() for state in run.steps.values()}
        for task in self.tasks.values():
            assert not task.workflow_run_id or task.id in owned or self._is_gone(task.id), (
                "a step started twice"
            )

    def _is_gone(self, task_id):
        return task_id not in self.tasks or self.tasks[task_id].queue_id not in self._queue_ids

    def _check_run(self, run):
        statuses = {state.status for state in run.steps.values()}
        if run.is_going:
            assert statuses != {"succeeded"} and not statuses & {"failed", "skipped"}, f"{run.id} did not end"
        else:
            assert not statuses & {"blocked", "waiting"}
            assert run.record.status != "succeeded" or statuses == {"succeeded"}
        for step in run.workflow.steps:
            state, task = run.steps[step.name], self.tasks.get(run.steps[step.name].task_id)
            is_ready = all(run.steps[name].status == "succeeded" for name in step.depends_on)
            assert is_ready or not state.task_id, f"{state.id} started too soon"
            if state.status == "blocked":
                assert not is_ready or (task and task.token), f"{state.id} was not started"
            if state.status == "pending":
                assert task.state == "pending" and (run.is_going or task.token), f"{state.id} is stranded"
            elif not self._is_gone(state.task_id):
                assert task.state != "pending", f"the task of {state.id} goes on"
                assert state.status not in ("succeeded", "waiting") or task.state == "succeeded"
            if state.status == "waiting":
                assert not self._groups[state.group_id].finished_at, f"{state.id} missed its group's end"
            if state.status == "succeeded" and state.group_id:
                assert self._groups[state.group_id].status == "succeeded"

    def _check_change(self, work, old, new):
        if new.record.attempt != old.record.attempt:
            assert work.name == "retry_workflow_run" and old.record.status in ("failed", "cancelled")
            self.seen["retried"] += 1
        elif not old.is_going:
            assert new.record == old.record, f"{new.id} ended twice"
        elif not new.is_going:
            self.seen[new.record.status] += 1
        for name, was in old.steps.items():
            state = new.steps[name]
            assert was.id == state.id and (was.status != "succeeded" or was == state)
            self.seen[f"step {state.status}"] += was.status != state.status

    def _check_delivery(self, delivery):
        key, task = (delivery.task_id, delivery.number), self.tasks.get(delivery.task_id)
        assert key not in self._sent, f"{delivery} was sent twice"
        self._sent[key] = delivery
        if not (task and task.workflow_run_id):
            return
        context, run = delivery.json(), self.runs[task.workflow_run_id]
        (step,) = (step for step in run.workflow.steps if step.name == context["step"])
        assert (context["step_id"], context["input"]) == (run.steps[step.name].id, int(self._inputs[run.id]))
        assert list(context["results"]) == list(step.depends_on)
        for name, result in context["results"].items():
            if not self._is_gone(parent_id := run.steps[name].task_id):
                number = self.tasks[parent_id].attempt_count
                # At the end of a history, answers have no body.
                is_bare = result is None and not self._sent[parent_id, number].answered_body
                assert is_bare or result == self.result_of(parent_id, number), (
                    f"{delivery} has a wrong result"
                )
