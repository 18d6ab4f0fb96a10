"""Writing for people. Everything goes through `printable`, so no text is taken for an escape code."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

import click
from rich.cells import cell_len

from workly.cli.durations import show_roughly
from workly.cli.text import printable

_SHOWN_LENGTH = 60
_COLOURS = {
    **dict.fromkeys(("succeeded", "success", "active"), "green"),
    **dict.fromkeys(("failed", "http_error", "network_error", "timeout", "lost"), "red"),
    **dict.fromkeys(("paused", "auto-paused", "held", "disabled", "cancelled", "skipped"), "yellow"),
}


def say(line: str = "") -> None:
    click.echo(printable(line))


def note(line: str) -> None:
    """A remark that is no part of the result, and so stays out of a pipe."""
    click.echo(printable(line), err=True)


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    click.echo(f"{printable(question)} [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline()
    if not answer.endswith("\n"):
        click.echo(err=True)
    if answer.strip().lower() not in ("y", "yes"):
        raise click.Abort


def row(cells: Sequence[object], widths: Sequence[int]) -> None:
    """Cells are never cut or wrapped: ids and errors are there to be copied."""
    padded = (
        click.style(text, fg=_COLOURS[text]) + gap if text in _COLOURS else text + gap
        for text, width in zip(map(_cell, cells), widths, strict=True)
        for gap in [" " * (width - cell_len(text))]
    )
    click.echo("  ".join(padded).rstrip())


def columns(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(cell_len(_cell(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for cells in rows:
        row(cells, widths)


def table(records: Iterable[Mapping[str, object]], *, if_empty: str, next_cursor: str | None = None) -> None:
    """A row for each record, under the records' keys."""
    records = list(records)
    if records:
        columns([[heading.upper() for heading in records[0]], *(list(each.values()) for each in records)])
    else:
        say(if_empty)
    if next_cursor:
        note(f"There are more: add --cursor {next_cursor}")


def details(facts: Mapping[str, object]) -> None:
    """A line for each fact that has a value, and for each item of one that is a list."""
    columns(
        [
            ("" if position else f"{label}:", item)
            for label, value in facts.items()
            if value is not None
            for position, item in enumerate(value if isinstance(value, list) else [value])
        ]
    )


def block(title: str, text: str) -> None:
    say()
    say(f"{title}:")
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        say(f"  {line.expandtabs()}")


def briefly(value: object) -> str | None:
    """The start of a JSON value."""
    if value is None:
        return None
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[: _SHOWN_LENGTH - 3]}..."


def relative(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    seconds = (moment - datetime.now(UTC)).total_seconds()
    if abs(seconds) < 1:
        return "now"
    return f"in {show_roughly(seconds)}" if seconds > 0 else f"{show_roughly(-seconds)} ago"


def local_time(moment: datetime) -> str:
    # At the very ends of the calendar, the local date may not exist.
    shown = moment.astimezone() if 1 < moment.year < 9999 else moment
    return shown.strftime("%Y-%m-%d %H:%M:%S")


def dated(moment: datetime | None) -> str | None:
    return f"{local_time(moment)} ({relative(moment)})" if moment else None


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "-" if value is None else printable(str(value))
