"""`tasks import`: one pass over the file to check it, and one to send it. Neither holds it in memory."""

import io
import json
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any, cast

import click
import msgspec
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from workly import APIError, EnqueueResult, RawJSON, TaskSpec, WorklyError
from workly.cli import task_files
from workly.cli.connection import Connection
from workly.cli.errors import MAX_PROBLEMS_SHOWN, Problems, describe, unknown_key
from workly.cli.output import say
from workly.cli.task_files import Entry
from workly.cli.text import counted
from workly.domain.errors import Invalid, TooLarge
from workly.domain.json_text import exact_bytes
from workly.domain.queues import check_name
from workly.sdk.batching import BLAMED_TASK
from workly.wire.decoding import decode, members_of, object_of
from workly.wire.requests import Callback
from workly.wire.tasks import MAX_BATCH, NO_DESTINATION, NewTask

# Room on a line for what is not the body, which JSON escapes can make six times as long as it is.
_LINE_OVERHEAD = 256 * 1024
_WHOLE_DECIMAL = re.compile(rb"(-?[0-9]+)\.0+")


@dataclass(frozen=True)
class TaskFile:
    name: str
    text: IO[str]
    is_array: bool
    first_number: int
    max_body_bytes: int
    group_id: str | None
    needs_destinations: bool = False  # Its queue is known to have no target.

    @property
    def unit(self) -> str:
        """What its tasks are numbered by. A whole array may be on one line."""
        return "item" if self.is_array else "line"

    def entries(self) -> Iterator[tuple[int, Entry]]:
        split = task_files.array_items if self.is_array else task_files.lines
        for number, entry in split(self.text, 6 * self.max_body_bytes + _LINE_OVERHEAD):
            # Nothing can be read past a fault in an array, so even one that is skipped must be told.
            if number >= self.first_number or (self.is_array and isinstance(entry, ValueError)):
                yield number, entry

    def task(self, entry: Entry) -> NewTask:
        """Raises ValueError with the reason why the server would refuse it."""
        if isinstance(entry, task_files.TooLong):
            raise ValueError(f"too long for a task with a body of at most {self.max_body_bytes} bytes")
        if isinstance(entry, ValueError):
            raise entry
        unknown: list[str] = []
        try:
            if "\0" in entry:
                raise UnicodeError
            task = _decode(entry.encode(), unknown)
            task.run_at, task.expires_at = _as_rfc_3339(task.run_at), _as_rfc_3339(task.expires_at)
            task.times(time.time_ns() // 1_000_000)
            task.to_request(self.max_body_bytes)
        except UnicodeError:
            raise ValueError("not UTF-8 text; save the file as UTF-8") from None
        except (Invalid, TooLarge) as error:
            if not unknown:
                raise ValueError(_syntax_fault(entry) or str(error)) from None
        if unknown:  # The API would let a misspelt key pass, and a delay or a limit would be lost with it.
            parent, _, key = unknown[0].rpartition(".")
            shape = Callback if parent == "on_complete" else NewTask
            raise ValueError(f"{unknown[0][:80]}: {unknown_key(key, shape.__struct_fields__)}")
        if self.needs_destinations and _leaves_it_to_the_queue(task):
            raise ValueError(NO_DESTINATION)
        if self.group_id and (task.debounce_key or task.group_id not in (None, self.group_id)):
            raise ValueError("a debounce_key or another group_id cannot go with --group")
        task.group_id = task.group_id or self.group_id or None
        return task


def import_tasks(
    server: Connection,
    queue: str,
    file: IO[bytes],
    *,
    group_id: str | None,
    from_line: int,
    max_payload_bytes: int,
    dry_run: bool,
) -> None:
    try:
        check_name("queue", queue)
    except Invalid as error:
        raise click.ClickException(str(error)) from None
    name = getattr(file, "name", "<stdin>")
    with ExitStack() as cleanup:
        if not file.seekable() or file.tell():  # Each pass starts from the top.
            copy = cleanup.enter_context(TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        text = cleanup.enter_context(io.TextIOWrapper(file, "utf-8", errors="surrogateescape"))
        source = TaskFile(name, text, task_files.is_array(text), from_line, max_payload_bytes, group_id)
        with _progress_bar() as progress:
            total, uses_default = _check(source, progress)
            if uses_default and not _may_have_target(server, queue):
                _check(replace(source, needs_destinations=True), progress)
            created = Counter[bool]() if dry_run else _send(source, total, server, queue, progress)

    if server.as_json:
        say(json.dumps({"tasks": total, "created": created[True], "matched": created[False]}))
    elif dry_run:
        say(f"{name} is valid: {counted(total, 'task')}.")
    else:
        matched = f" Keys matched {created[False]:,} more." if created[False] else ""
        say(f"Enqueued {counted(created[True], 'task')} in {queue}.{matched}")


def _may_have_target(server: Connection, queue: str) -> bool:
    try:
        return server.queues.get(queue).target is not None
    except APIError as error:
        if error.status not in (403, 404):
            raise
        return error.status == 403  # This key may not look, so the server will tell.


def _progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def _check(source: TaskFile, progress: Progress) -> tuple[int, bool]:
    """Return the number of tasks, and whether any needs its queue's target."""
    problems: list[str] = []
    total, bad, uses_default = 0, 0, False
    for number, entry in progress.track(source.entries(), description="Checking"):
        total += 1
        try:
            uses_default |= _leaves_it_to_the_queue(source.task(entry))
        except ValueError as error:
            bad += 1
            if len(problems) < MAX_PROBLEMS_SHOWN:
                place = f" item {number}" if source.is_array else number
                problems.append(f"{source.name}:{place}: {error}")
    if bad:
        raise Problems(
            f"{source.name} has {counted(bad, f'bad {source.unit}')}, so nothing was enqueued:", problems, bad
        )
    return total, uses_default


def _leaves_it_to_the_queue(task: NewTask) -> bool:
    return task.url is None and task.target is None


def _send(source: TaskFile, total: int, server: Connection, queue: str, progress: Progress) -> Counter[bool]:
    """How many tasks were created (True), and how many matched a key (False)."""
    created = Counter[bool]()
    bar = progress.add_task("Enqueuing", total=total)
    entries, next_number = source.entries(), source.first_number
    try:
        while batch := list(islice(entries, MAX_BATCH)):
            numbers = [number for number, _ in batch]
            try:
                results = server.tasks.enqueue_many(queue, [_spec(source.task(entry)) for _, entry in batch])
                created, next_number = created + Counter(one.created for one in results), numbers[-1] + 1
            except (WorklyError, ValueError, KeyboardInterrupt) as error:
                raise _stopped(error, source.unit, numbers, created.total()) from error
            progress.advance(bar, len(batch))
    except (OSError, KeyboardInterrupt) as error:  # Between two batches, so that nothing is in doubt.
        said = f"{describe(error)} ({created.total():,} enqueued; go on with --from-line {next_number})"
        raise click.ClickException(said) from error
    return created


def _stopped(error: BaseException, unit: str, numbers: list[int], done_before: int) -> click.ClickException:
    """Say how far the import came, and how to go on from there."""
    enqueued: list[EnqueueResult] = list(getattr(error, "enqueued", ()))
    cause = describe(error)
    if isinstance(error, APIError):
        message = BLAMED_TASK.sub(lambda found: f"{unit} {numbers[int(found[1])]}", error.message)
        cause = f"{error.code}: {message}"
    was_refused = isinstance(error, ValueError) or (isinstance(error, APIError) and error.status < 500)
    done, first = done_before + len(enqueued), numbers[len(enqueued)]
    if was_refused and not done:
        return click.ClickException(cause)
    doubt = "" if was_refused else f", and {unit}s {first} to {numbers[-1]} may be"
    return click.ClickException(f"{cause} ({done:,} enqueued{doubt}; go on with --from-line {first})")


def _decode(source: bytes, unknown: list[str]) -> NewTask:
    """pandas writes 10.0 in a column of whole numbers with gaps. The API refuses that, so it becomes 10."""
    try:
        return decode(source, NewTask, unknown)
    except Invalid:
        unknown.clear()
    members = members_of(source)
    for name, value in members.items():
        if name.lower() != "payload" and (found := _WHOLE_DECIMAL.fullmatch(value)):
            members[name] = found[1]
    return decode(object_of(members), NewTask, unknown)


def _spec(task: NewTask) -> TaskSpec:
    fields: dict[str, Any] = msgspec.structs.asdict(task)
    fields["payload"] = RawJSON(exact_bytes(task.payload).decode()) if task.payload else None
    fields["on_complete"] = msgspec.to_builtins(task.on_complete)
    return cast(TaskSpec, fields)


def _as_rfc_3339(time: str | None) -> str | None:
    """Databases export `2030-01-31 09:00:00+00`, which the API refuses though it can mean only one thing."""
    try:
        return datetime.fromisoformat(time).isoformat() if time else time
    except ValueError:
        return time


def _syntax_fault(line: str) -> str | None:
    """The standard library words these better than msgspec, and gives the column."""
    if line.startswith("["):
        return (
            "a JSON array, where one task should be; a file is one array of tasks, or has a task on each line"
        )
    try:
        RawJSON(line)
    except json.JSONDecodeError as error:
        return f"not one JSON object: {task_files.syntax_cause(error)} at column {error.colno}"
    except ValueError as error:
        return str(error)
    return None
