"""Every route under /v1. An admin may call them all; other roles are named where they may.

`operator` may also do what `read` may, and `app` what `enqueue` may. MCP's tools take their roles from here.
"""

from workly.api.events import watch
from workly.api.route import Route
from workly.operations import (
    access,
    alerts,
    audit,
    bulk,
    checkpoints,
    enqueue,
    erasure,
    figures,
    group_cancel,
    groups,
    lanes,
    listing,
    long_jobs,
    publish,
    queues,
    results,
    schedules,
    signing_secrets,
    target_comparison,
    target_secrets,
    targets,
    tasks,
    trouble,
    workflow_runs,
    workflows,
    workspaces,
)
from workly.wire.tasks import MAX_BATCH

_QUEUE, _SCHEDULE = "/v1/queues/{queue}", "/v1/schedules/{schedule}"
_LANE = f"{_QUEUE}/lanes/{{lane}}"
_TARGET = "/v1/targets/{target}"
_WORKFLOW, _WORKFLOW_RUN = "/v1/workflows/{workflow}", "/v1/workflow-runs/{id}"
_CHECKPOINT, _SIGNAL = "{id}/checkpoints/{name}", "{id}/signals/{name}"
_WORKSPACE = "/v1/workspaces/{workspace}"

ROUTES = [
    Route("GET", "/v1/queues", queues.list_queues, "read"),
    Route("GET", _QUEUE, queues.get_queue, "read"),
    Route("PUT", _QUEUE, queues.put_queue),
    Route("PATCH", _QUEUE, queues.patch_queue),
    Route("DELETE", _QUEUE, queues.delete_queue),
    Route("POST", f"{_QUEUE}/pause", queues.pause_queue, "operator"),
    Route("POST", f"{_QUEUE}/resume", queues.resume_queue, "operator"),
    Route("POST", f"{_QUEUE}/cancel-pending", bulk.cancel_pending, "operator"),
    Route("POST", f"{_QUEUE}/retry-failed", bulk.retry_failed, "operator"),
    Route("POST", f"{_QUEUE}/tasks:cancel", bulk.cancel_matching, "operator", strict=True),
    Route("POST", f"{_QUEUE}/tasks:retry", bulk.retry_matching, "operator", strict=True),
    Route("GET", f"{_QUEUE}/failures", figures.failures, "read"),
    Route("GET", f"{_QUEUE}/activity", figures.queue_activity, "read"),
    Route("GET", f"{_QUEUE}/series", figures.series, "read"),
    Route("GET", "/v1/activity", figures.activity, "read"),
    Route("GET", "/v1/trouble", trouble.list_trouble, "read"),
    # Lanes
    Route("GET", f"{_QUEUE}/lanes", lanes.list_lanes, "read"),
    Route("GET", _LANE, lanes.get_lane, "read"),
    Route("PUT", _LANE, lanes.put_lane),
    Route("POST", f"{_LANE}/pause", lanes.pause_lane, "operator"),
    Route("POST", f"{_LANE}/resume", lanes.resume_lane, "operator"),
    Route("GET", f"{_LANE}/secret", lanes.lane_secret),
    # Tasks
    Route("POST", f"{_QUEUE}/tasks", enqueue.enqueue, "enqueue", most_tasks=1),
    Route("POST", f"{_QUEUE}/tasks:batch", enqueue.enqueue_batch, "enqueue", most_tasks=MAX_BATCH),
    Route("POST", f"{_QUEUE}/tasks:publish", publish.publish, "enqueue", most_tasks=1),
    Route("GET", f"{_QUEUE}/tasks", listing.list_queue_tasks, "read"),
    Route("GET", "/v1/tasks", listing.list_tasks, "read", "app"),
    Route("GET", "/v1/tasks/{id}", tasks.get_task, "read", "app"),
    Route("DELETE", "/v1/tasks/{id}", tasks.erase_task),
    Route("POST", "/v1/tasks:erase", erasure.erase_matching, strict=True),
    Route("GET", "/v1/tasks/{id}/attempts", tasks.task_attempts, "read"),
    Route("GET", "/v1/tasks/{id}/delivery", tasks.task_delivery),
    Route("POST", "/v1/tasks/{id}/cancel", tasks.cancel_task, "operator", "app"),
    Route("POST", "/v1/tasks/{id}/retry", tasks.retry_task, "operator", needs_body=False, took_any_body=True),
    Route("GET", "/v1/tasks/{id}/result", results.task_result, "read", "app"),
    Route("GET", "/v1/attempts", listing.list_attempts, "read"),
    # What the handler of a task or a run reports
    Route("POST", "/v1/tasks/{id}/heartbeat", long_jobs.heartbeat_task, "app"),
    Route("POST", "/v1/tasks/{id}/complete", long_jobs.complete_task, "app", takes_value=True),
    Route("POST", "/v1/tasks/{id}/fail", long_jobs.fail_task, "app"),
    Route("POST", "/v1/tasks/{id}/suspend", long_jobs.suspend_task, "app"),
    Route("POST", "/v1/runs/{id}/heartbeat", long_jobs.heartbeat_run, "app"),
    Route("POST", "/v1/runs/{id}/complete", long_jobs.complete_run, "app", takes_value=True),
    Route("POST", "/v1/runs/{id}/fail", long_jobs.fail_run, "app"),
    Route("POST", "/v1/runs/{id}/suspend", long_jobs.suspend_run, "app"),
    # Groups
    Route("POST", "/v1/groups", groups.create_group, "enqueue"),
    Route("GET", "/v1/groups", groups.list_groups, "read"),
    Route("GET", "/v1/groups/{id}", groups.get_group, "read", "app"),
    Route("POST", "/v1/groups/{id}/close", groups.close_group, "enqueue"),
    Route("POST", "/v1/groups/{id}/cancel", group_cancel.cancel_group, "operator", "app"),
    Route("GET", "/v1/groups/{id}/results", results.group_results, "read", "app"),
    # Schedules and their runs
    Route("GET", "/v1/schedules", schedules.list_schedules, "read", "app"),
    Route("GET", _SCHEDULE, schedules.get_schedule, "read", "app"),
    Route("PUT", _SCHEDULE, schedules.put_schedule, "app"),
    Route("DELETE", _SCHEDULE, schedules.delete_schedule, "app"),
    Route("POST", f"{_SCHEDULE}/pause", schedules.pause_schedule, "operator"),
    Route("POST", f"{_SCHEDULE}/resume", schedules.resume_schedule, "operator"),
    Route("POST", f"{_SCHEDULE}/trigger", schedules.trigger_schedule, "operator"),
    Route("GET", f"{_SCHEDULE}/runs", listing.list_schedule_runs, "read"),
    Route("GET", "/v1/runs", listing.list_runs, "read"),
    Route("GET", "/v1/runs/{id}", tasks.get_run, "read"),
    Route("GET", "/v1/runs/{id}/attempts", tasks.run_attempts, "read"),
    Route("GET", "/v1/runs/{id}/delivery", tasks.run_delivery),
    Route("POST", "/v1/runs/{id}/cancel", tasks.cancel_run, "operator"),
    Route("POST", "/v1/runs/{id}/retry", tasks.retry_run, "operator", needs_body=False, took_any_body=True),
    Route("GET", "/v1/runs/{id}/result", results.run_result, "read", "app"),
    Route("GET", "/v1/cron/preview", schedules.preview_cron, "read", "app"),
    # Targets
    Route("GET", "/v1/targets", targets.list_targets, "read", "app"),
    Route("GET", _TARGET, targets.get_target, "read", "app"),
    Route("PUT", _TARGET, targets.put_target, strict=True),
    Route("PATCH", _TARGET, targets.patch_target),
    Route("DELETE", _TARGET, targets.delete_target),
    Route("POST", f"{_TARGET}/disable", targets.disable_target),
    Route("POST", f"{_TARGET}/enable", targets.enable_target),
    Route("GET", f"{_TARGET}/secret", target_secrets.get_target_secret),
    Route(
        "POST", f"{_TARGET}/secret:rotate", target_secrets.rotate_target_secret, strict=True, needs_body=False
    ),
    Route("POST", f"{_TARGET}/compare", target_comparison.compare_target, strict=True),
    # Workflows and their runs
    Route("GET", "/v1/workflows", workflows.list_workflows, "read"),
    Route("GET", _WORKFLOW, workflows.get_workflow, "read"),
    Route("PUT", _WORKFLOW, workflows.put_workflow),
    Route("DELETE", _WORKFLOW, workflows.delete_workflow),
    Route("POST", f"{_WORKFLOW}/runs", workflow_runs.trigger_workflow, "operator", "app", needs_body=False),
    Route("GET", "/v1/workflow-runs", workflow_runs.list_workflow_runs, "read"),
    Route("GET", _WORKFLOW_RUN, workflow_runs.get_workflow_run, "read", "app"),
    Route("POST", f"{_WORKFLOW_RUN}/cancel", workflow_runs.cancel_workflow_run, "operator", "app"),
    Route("POST", f"{_WORKFLOW_RUN}/retry", workflow_runs.retry_workflow_run, "operator"),
    # Checkpoints and signals
    Route("GET", "/v1/tasks/{id}/checkpoints", checkpoints.task_checkpoints, "read", "app"),
    Route("PUT", f"/v1/tasks/{_CHECKPOINT}", checkpoints.save_task_checkpoint, "app", takes_value=True),
    Route("DELETE", f"/v1/tasks/{_CHECKPOINT}", checkpoints.delete_task_checkpoint, "operator"),
    Route("POST", f"/v1/tasks/{_SIGNAL}", checkpoints.signal_task, "app", needs_body=False, takes_value=True),
    Route("GET", "/v1/runs/{id}/checkpoints", checkpoints.run_checkpoints, "read", "app"),
    Route("PUT", f"/v1/runs/{_CHECKPOINT}", checkpoints.save_run_checkpoint, "app", takes_value=True),
    Route("DELETE", f"/v1/runs/{_CHECKPOINT}", checkpoints.delete_run_checkpoint, "operator"),
    Route("POST", f"/v1/runs/{_SIGNAL}", checkpoints.signal_run, "app", needs_body=False, takes_value=True),
    # Workspaces
    Route("GET", "/v1/workspaces", workspaces.list_workspaces, root_only=True),
    Route("GET", _WORKSPACE, workspaces.get_workspace, root_only=True),
    Route("PUT", _WORKSPACE, workspaces.put_workspace, root_only=True, strict=True),
    Route("DELETE", _WORKSPACE, workspaces.delete_workspace, root_only=True),
    Route("GET", "/v1/signing-secret", signing_secrets.get_signing_secret),
    Route(
        "POST",
        "/v1/signing-secret:rotate",
        signing_secrets.rotate_signing_secret,
        strict=True,
        needs_body=False,
    ),
    # Alerts and access
    Route("GET", "/v1/alert-channels", alerts.list_channels, "read"),
    Route("POST", "/v1/alert-channels", alerts.create_channel),
    Route("DELETE", "/v1/alert-channels/{id}", alerts.delete_channel),
    Route("POST", "/v1/alert-channels/{id}/test", alerts.test_channel),
    Route("GET", "/v1/api-keys", access.list_api_keys),
    Route("POST", "/v1/api-keys", access.create_api_key),
    Route("DELETE", "/v1/api-keys/{id}", access.delete_api_key),
    Route("GET", "/v1/audit", audit.list_audit_entries),
    Route("GET", "/v1/whoami", access.whoami, "read", "enqueue"),
    Route("GET", "/v1/events", watch, "read"),
]
ROUTE_OF = {route.operation: route for route in ROUTES}
