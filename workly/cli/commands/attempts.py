"""`workly attempts`, and `tail`, which is also under `workly tasks`."""

import json
import time
from contextlib import suppress
from typing import Any

import click

from workly import APIConnectionError, APIError, Attempt
from workly.cli import options, views
from workly.cli.connection import Connection, api_command
from workly.cli.errors import describe
from workly.cli.output import local_time, note, row, say, table
from workly.cli.parsing import Group

POLL_SECONDS = 0.5
PAGE_SIZE = 200
MAX_PAGES_PER_POLL = 10
_TAIL_WIDTHS = (19, 31, 12, 2, 13, 3, 7, 0)

queue_option = click.option("--queue", help="Only this queue's attempts.")


@click.group(cls=Group)
def attempts() -> None:
    """List and follow the attempts of all tasks."""


@attempts.command()
@queue_option
@options.page_options
@api_command
def ls(server: Connection, **query: Any) -> None:
    """List finished attempts, latest first."""
    page = server.attempts.list_page(**query)
    rows = map(_row, page.attempts)
    server.show(page, lambda _: table(rows, if_empty="No attempts yet.", next_cursor=page.next_cursor))


@attempts.command()
@queue_option
@click.option(
    "-n",
    "--lines",
    type=click.IntRange(0, PAGE_SIZE),
    default=10,
    metavar="N",
    help="How many earlier attempts to begin with [10].",
)
@api_command
def tail(server: Connection, queue: str | None, lines: int) -> None:
    """Follow attempts as they finish, until Ctrl-C.

    With --json, each is one line of JSON.
    """
    feed = Feed(server, queue)
    with suppress(KeyboardInterrupt):
        fresh = feed.poll(max_pages=1)[:lines]
        note(f"Following the attempts on {server.shown_url}. Ctrl-C stops.")
        while True:
            for attempt, reply in reversed(fresh):
                if server.as_json:
                    say(json.dumps(reply, ensure_ascii=False))
                else:
                    row(list(_row(attempt).values()), _TAIL_WIDTHS)
            time.sleep(POLL_SECONDS)
            fresh = feed.poll_patiently()


class Feed:
    """Finds the attempts that have finished since it last looked, latest first, each with its JSON."""

    def __init__(self, server: Connection, queue: str | None) -> None:
        self._server, self._queue = server, queue
        self._seen: dict[str, Attempt] = {}
        self._is_cut_off = False

    def poll(self, max_pages: int) -> list[tuple[Attempt, Any]]:
        # Dispatchers commit out of order, so a new attempt may lie behind a known one: the page that
        # reaches known attempts is read to its end. What lies behind all that are known is history.
        horizon = min((attempt.finished_at for attempt in self._seen.values()), default=None)
        is_full = len(self._seen) >= PAGE_SIZE
        fresh, cursor = [], None
        for _ in range(max_pages):
            page = self._server.attempts.list_page(queue=self._queue, limit=PAGE_SIZE, cursor=cursor)
            replies = json.loads(self._server.last_reply)["attempts"]
            unseen = [
                (attempt, reply)
                for attempt, reply in zip(page.attempts, replies, strict=True)
                if attempt.id not in self._seen
                and not (is_full and horizon and attempt.finished_at <= horizon)
            ]
            fresh += unseen
            if len(unseen) < len(page.attempts) or not (cursor := page.next_cursor):
                break
        else:
            if max_pages > 1:
                note("Attempts are finishing faster than they can be shown; some are left out here.")
        self._seen |= {attempt.id: attempt for attempt, _ in reversed(fresh)}
        self._seen = dict(list(self._seen.items())[-PAGE_SIZE * MAX_PAGES_PER_POLL :])
        return fresh

    def poll_patiently(self) -> list[tuple[Attempt, Any]]:
        """Outlasts a restart of the server."""
        try:
            fresh = self.poll(MAX_PAGES_PER_POLL)
        except (APIConnectionError, APIError) as error:
            if isinstance(error, APIError) and error.status < 500:
                raise
            if not self._is_cut_off:
                note(f"Still trying: {describe(error)}")
            self._is_cut_off = True
            return []
        self._is_cut_off = False
        return fresh


def _row(attempt: Attempt) -> dict[str, object]:
    where = {"Finished": local_time(attempt.finished_at), "Task": attempt.task_id, "Queue": attempt.queue}
    return where | views.attempt_row(attempt)
