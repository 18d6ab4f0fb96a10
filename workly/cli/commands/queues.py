"""`workly queues`."""

from functools import partial
from typing import Any

import click

from workly import Queue, QueueActivity, Series
from workly.cli import options, views
from workly.cli.connection import Connection, api_command
from workly.cli.durations import show_duration
from workly.cli.fields import facts_of, flags_of
from workly.cli.options import duration_option, given, number_option
from workly.cli.output import confirm, dated, details, local_time, relative, table
from workly.cli.parsing import Group
from workly.cli.patching import changes_of, nested
from workly.cli.resets import put_and_name_resets
from workly.cli.text import counted
from workly.sdk.choices import ActivityRange
from workly.sdk.inputs import QueueSpec

# A flag for a nested setting is named by its path, with two underscores between the steps.
settings_options = options.combined(
    options.retry_options,
    options.limit_options,
    click.option(
        "--auto-pause-after",
        "auto_pause__after_failures",
        type=int,
        help="Pause after this many failures in a row.",
    ),
    flags_of(QueueSpec),
    click.option(
        "--lane-concurrency", "lanes__max_concurrency", type=int, help="Attempts in flight in each lane."
    ),
    number_option("--lane-rate", "lanes__rate_per_second", help="Attempts started per second in each lane."),
    click.option(
        "--lane-auto-pause-after",
        "lanes__auto_pause__after_failures",
        type=int,
        help="Pause a lane after this many failures in a row.",
    ),
    click.option(
        "--lane-alerts/--no-lane-alerts",
        "lanes__auto_pause__alert",
        default=None,
        help="Send an alert when a lane pauses itself or resumes.",
    ),
    click.option(
        "--lanes-by-host/--no-lanes-by-host",
        "lanes__by_host",
        default=None,
        help="A task with no lane takes its URL's host.",
    ),
    click.option(
        "--lanes-ordered/--no-lanes-ordered",
        "lanes__ordered",
        default=None,
        help="One task at a time per lane, in order.",
    ),
    duration_option(
        "--keep-succeeded",
        "retention__succeeded_seconds",
        help="Keep succeeded and cancelled tasks this long, instead of the server's period. 0 is for ever.",
    ),
    duration_option("--keep-failed", "retention__failed_seconds", help="The same for failed tasks."),
)


@click.group(cls=Group)
def queues() -> None:
    """Configure, inspect and pause queues."""


@queues.command()
@options.optional_page_options
@api_command
def ls(server: Connection, **paging: Any) -> None:
    """List the queues and their backlogs."""
    empty = "There are no queues yet. The first task for one creates it."
    page = server.queues.list_page(**paging)
    rows = map(views.backlog_row, page.queues)
    server.show(page, lambda _: table(rows, if_empty=empty, next_cursor=page.next_cursor))


@queues.command()
@click.argument("name")
@api_command
def get(server: Connection, name: str) -> None:
    """Show a queue's settings and backlog."""
    server.show(server.queues.get(name), _print_queue)


@queues.command()
@click.argument("name")
@settings_options
@api_command
def put(server: Connection, name: str, **flags: Any) -> None:
    """Create a queue, or replace its settings.

    Settings that you leave out go back to their defaults, which `patch` does not do. The defaults
    are 5 attempts of up to 30s, a backoff that doubles from 2s to 1h, and 3 in flight at any rate.
    """
    get, put = partial(server.queues.get, name), partial(server.queues.put, name, **nested(given(flags)))
    advice = "`workly queues patch` sets them again, and keeps the others."
    server.show(put_and_name_resets(server, get, put, flags, advice), _print_queue)


@queues.command()
@click.argument("name")
@settings_options
@click.option(
    "--reset",
    multiple=True,
    metavar="SETTING",
    help="Put a setting, such as rate_per_second or lanes.auto_pause, back to its default. Can be repeated.",
)
@api_command
def patch(server: Connection, name: str, reset: tuple[str, ...], **flags: Any) -> None:
    """Change some of a queue's settings, and keep the others."""
    changes = changes_of(flags, reset)
    if not changes:
        raise click.UsageError("Name a setting to change")
    server.show(server.queues.patch(name, **changes), _print_queue)


@queues.command()
@click.argument("name")
@api_command
def pause(server: Connection, name: str) -> None:
    """Start no more attempts. Enqueuing still works."""
    server.show(server.queues.pause(name), f"Queue {name} paused.")


@queues.command()
@click.argument("name")
@api_command
def resume(server: Connection, name: str) -> None:
    """End a pause or an auto-pause."""
    server.show(server.queues.resume(name), f"Queue {name} resumed.")


@queues.command()
@click.argument("name")
@click.option("--limit", type=int, help="How many errors to show, at most 50 [10].")
@api_command
def failures(server: Connection, name: str, limit: int | None) -> None:
    """Count a queue's failed tasks by error."""
    groups = server.queues.failures(name, limit=limit)
    rows = (
        {
            "Tasks": group.count,
            "Error": group.error,
            "Last failed": relative(group.last_failed_at),
            "Latest task": group.latest_task_id,
        }
        for group in groups
    )
    server.show(groups, lambda _: table(rows, if_empty=f"Queue {name} has no failed tasks."))


@queues.command()
@click.argument("name")
@options.time_option("--since", help="When to count from [seven days ago].")
@api_command
def activity(server: Connection, name: str, **query: Any) -> None:
    """Count the tasks that have ended."""
    server.show(server.queues.activity(name, **query), _print_activity)


@queues.command()
@click.argument("name")
@click.option("--range", type=options.one_of(ActivityRange), help="How far back to look [24h].")
@api_command
def series(server: Connection, name: str, **query: Any) -> None:
    """Show counts and durations over time."""
    server.show(server.queues.series(name, **query), _print_series)


@queues.command("retry-failed")
@click.argument("name")
@options.bulk_options
@duration_option("--spread", "spread_seconds", help="Spread the replay evenly over this long.")
@click.option("--include-expired", is_flag=True, default=None, help="Also replay those past their expiry.")
@api_command
def retry_failed(server: Connection, name: str, dry_run: bool, **flags: Any) -> None:
    """Replay a queue's failed tasks, or those that match."""
    # The older route takes an empty error, as from an unset variable, for no filter at all.
    if dry_run or given(flags).keys() - {"last_error"} or flags["last_error"] == "":
        count = server.queues.retry_tasks(name, dry_run=dry_run, **given(flags))
        tasks = count.matched if dry_run else count.retried
    else:  # The older route, which the reference has too.
        tasks = server.queues.retry_failed(name, last_error=flags["last_error"])
    server.show(tasks, f"{'Would retry' if dry_run else 'Retried'} {counted(tasks, 'task')}.")


@queues.command("cancel-pending")
@click.argument("name")
@options.bulk_options
@options.yes_option
@api_command
def cancel_pending(server: Connection, name: str, dry_run: bool, yes: bool, **flags: Any) -> None:
    """Cancel a queue's pending tasks, or those that match."""
    matching = given(flags)
    confirm(f"Cancel every {'matching ' if matching else ''}pending task in queue {name}?", yes or dry_run)
    if dry_run or matching:
        count = server.queues.cancel_tasks(name, dry_run=dry_run, **matching)
        tasks = count.matched if dry_run else count.cancelled
    else:
        tasks = server.queues.cancel_pending(name)
    server.show(tasks, f"{'Would cancel' if dry_run else 'Cancelled'} {counted(tasks, 'task')}.")


@queues.command()
@click.argument("name")
@options.yes_option
@api_command
def delete(server: Connection, name: str, yes: bool) -> None:
    """Delete a queue with all its tasks."""
    confirm(f"Delete queue {name} and all its tasks?", yes)
    server.show(server.queues.delete(name), f"Queue {name} deleted.")


def _print_queue(queue: Queue) -> None:
    facts = {
        "Name": queue.name,
        "Status": views.status(queue),
        "Paused by": queue.paused_by,
        **views.auto_pause_facts(queue),
        **views.retry_facts(queue),
        "Rate": views.rate(queue) or "no limit",
        "Max concurrency": queue.max_concurrency,
        "Auto-pause after": queue.auto_pause and counted(queue.auto_pause.after_failures, "failure"),
        **facts_of(QueueSpec, queue),
        "Settings cannot be read": queue.settings_error,
    }
    if lanes := queue.lanes:
        facts |= {
            "Lanes by host": lanes.by_host or None,
            "Lanes ordered": lanes.ordered or None,
            "Lane rate": views.rate(lanes),
            "Lane concurrency": lanes.max_concurrency,
            "Lane auto-pause after": lanes.auto_pause and counted(lanes.auto_pause.after_failures, "failure"),
            "Lane alerts": (lanes.auto_pause and lanes.auto_pause.alert) or None,
        }
    if retention := queue.retention:
        facts |= {
            "Keeps succeeded": _period(retention.succeeded_seconds),
            "Keeps failed": _period(retention.failed_seconds),
        }
    details(facts | views.backlog(queue))


def _period(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return show_duration(seconds) if seconds else "for ever"


def _durations(p50_ms: float | None, p95_ms: float | None) -> dict[str, object]:
    spans = {"Median": p50_ms, "95th percentile": p95_ms}
    return {label: None if ms is None else show_duration(ms / 1000) for label, ms in spans.items()}


def _print_activity(ended: QueueActivity) -> None:
    details(
        {
            "Since": dated(ended.since),
            "Succeeded": ended.succeeded,
            "Failed": ended.failed,
            "Cancelled": ended.cancelled,
            **_durations(ended.p50_duration_ms, ended.p95_duration_ms),
        }
    )


def _print_series(series: Series) -> None:
    rows = (
        {
            "From": local_time(bucket.start),
            "Created": bucket.created,
            "Succeeded": bucket.succeeded,
            "Failed": bucket.failed,
            **_durations(bucket.p50_duration_ms, bucket.p95_duration_ms),
        }
        for bucket in series.buckets
    )
    table(rows, if_empty="Nothing yet.")
