"""Putting queues and tasks straight into a database."""

import itertools

from workly.domain import ids
from workly.domain.outcomes import Result
from workly.domain.queues import QueueSettings
from workly.domain.tasks import Draft, EndedAttempt, OpenAttempt, Request, Task
from workly.store import attempts, insertion, installation, queues, tasks

NOW = 1_900_000_000_000
REQUEST = Request("POST", "http://127.0.0.1/", "{}", b"\x00\xff", "binary")
_numbers = itertools.count()


def new_id(prefix="", at=NOW):
    return f"{ids.first_id_at(prefix, at)}{next(_numbers):016}"


async def add_queue(db, name="q", kind="queue"):
    return await db.transact(lambda sql: queues.create(sql, kind, name, QueueSettings(), NOW))


def task_of(queue, created_at=NOW, run_at=NOW, **fields):
    task_id = new_id(ids.TASK if queue.kind == "queue" else ids.RUN, created_at)
    return Task(task_id, queue.id, created_at, run_at, **fields)


async def insert(sql, queue, some, now=NOW):
    return await insertion.insert(sql, [Draft(task, REQUEST, queue) for task in some], new_id(), now)


async def store(db, queue, *some):
    """With the fields that a task gets only later, too."""
    await insert(db, queue, some)
    await tasks.save(db, some)
    flying = [task.id for task in some if task.token]
    await db.fetch("INSERT INTO open_attempts SELECT id FROM tasks WHERE id = ANY(:ids)", ids=flying)
    return some


async def start(db, queue, some, sql=None):
    stored = await installation.read(db)
    await installation.replace_epoch(db, stored, "1-a", "redis")
    claim = {"installation": stored.id, "epoch": "1-a", "stamps": [queue.stamp], "token": "t"}
    rows = await attempts.start(sql or db, [task.id for task in some], **claim, now=NOW, largest=1000)
    return sorted((OpenAttempt(*tuple(row)[: attempts.OPEN_WIDTH]) for row in rows), key=lambda a: a.task_id)


async def record(sql, opened, status=200, duration_ms=10, retry_at=None, now=NOW):
    result = Result("success" if status == 200 else "http_error", status)
    ended = [EndedAttempt(attempt, result, NOW + duration_ms, retry_at) for attempt in opened]
    return await attempts.record(sql, ended, [new_id(ids.ATTEMPT) for _ in ended], now)
