"""Flags that several commands share. Each is named after the SDK argument that it fills."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, TypeVar, get_args

import click

from workly.cli.parsing import warn_of_repeats
from workly.domain.duration_text import parse_duration

F = TypeVar("F", bound=Callable[..., Any])


def combined(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def one_of(literal: Any) -> click.Choice[str]:
    return click.Choice(get_args(literal))


def duration_option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, type=parse_duration, metavar="DURATION", **settings)


def time_option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, type=_time, metavar="TIME", **settings)


def number_option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, type=_number, metavar="NUMBER", **settings)


def header_option(help: str) -> Callable[[F], F]:
    return click.option(
        "-H",
        "--header",
        "headers",
        type=parse_header,
        multiple=True,
        callback=lambda ctx, param, pairs: headers_from(pairs),
        metavar='"NAME: VALUE"',
        help=f"{help} Can be repeated.",
    )


def headers_from(given: Iterable[tuple[str, str]]) -> dict[str, str] | None:
    pairs = list(given)
    warn_of_repeats((f"the header {name}", value) for name, value in pairs)
    return dict(pairs) or None


def label_option(help: str) -> Callable[[F], F]:
    return click.option(
        "-l",
        "--label",
        "labels",
        type=_label,
        multiple=True,
        callback=_labels,
        metavar="KEY=VALUE",
        help=f"{help} Can be repeated.",
    )


def _label(text: str) -> tuple[str, str]:
    """The API's queries have `key:value`, so that is taken too. A key can hold neither sign."""
    if not (found := re.fullmatch("([^=:]*)[=:](.*)", text, re.DOTALL)):
        raise ValueError("a label is written key=value")
    return found[1], found[2]


def _labels(
    ctx: click.Context, param: click.Parameter, pairs: list[tuple[str, str]]
) -> dict[str, str] | None:
    labels: dict[str, str] = {}
    for key, value in pairs:
        if labels.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given two values, and a task can have only one")
    return labels or None


def _time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            return moment
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a time with a zone, like 2030-01-31T09:00:00Z")


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a number")


def parse_header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise ValueError('a header is written "Name: value"')
    return name.strip(), value.strip()


def read_content(text: str) -> bytes:
    """A value, the file named after an @, or standard input for a dash."""
    if text != "-" and not text.startswith("@"):
        return os.fsencode(text)
    try:
        with click.open_file(text.removeprefix("@"), "rb") as file:
            content: bytes = file.read()
    except OSError as error:
        raise ValueError(f"cannot read {text[1:]}: {error.strerror}") from None
    return content


def json_value(text: str, advice: str = "") -> object:
    from workly.cli.task_files import syntax_cause
    from workly.sdk.inputs import RawJSON

    content = read_content(text)
    try:
        source = content.decode("utf-8-sig")
        return RawJSON(source.strip())
    except UnicodeDecodeError:
        cause = "the text is in another encoding"
    except json.JSONDecodeError as error:
        line = error.lineno + source.count("\n", 0, len(source) - len(source.lstrip()))
        cause = f"{syntax_cause(error)} on line {line}" if error.doc else "it is empty"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"not JSON in UTF-8 ({cause}){advice}")


def _payload(text: str) -> object:
    return json_value(text, "; --body takes other content")


def _body(text: str) -> str | bytes:
    content = read_content(text)
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content


destination_options = combined(
    click.argument("url", required=False),
    click.option("--target", help="Call this target, instead of a URL."),
    click.option("--path", help="What to append to the target's URL. It begins with /."),
)

request_options = combined(
    click.option(
        "-d", "--payload", type=_payload, metavar="JSON", help="A JSON body: a value, @FILE, or - for stdin."
    ),
    click.option(
        "--body", type=_body, metavar="DATA", help="Any other body, text or binary, given likewise."
    ),
    click.option("--content-type", metavar="TYPE", help="The type of --body."),
    click.option("-X", "--method", type=str.upper, metavar="METHOD", help="The HTTP method [POST]."),
    header_option("Sent with every attempt."),
    click.option(
        "--on-complete",
        type=lambda url: {"url": url},
        metavar="URL",
        help="Where to POST a summary when it has ended.",
    ),
    click.option("--on-complete-target", metavar="TARGET", help="The same, to a target."),
    click.option("--on-complete-path", metavar="PATH", help="What to append to that target's URL."),
)


def join_on_complete(fields: dict[str, Any]) -> None:
    """Make one field of the three flags that `request_options` has for it."""
    named = given({name: fields.pop(f"on_complete_{name}") for name in ("target", "path")})
    fields["on_complete"] = (fields["on_complete"] or {}) | named or None


attempt_options = combined(
    click.option("--max-attempts", type=int, help="Attempts before giving up."),
    duration_option("--timeout", "timeout_seconds", help="How long one attempt may take."),
)

retry_options = combined(
    attempt_options,
    duration_option("--min-backoff", "min_backoff_seconds", help="The shortest wait between attempts."),
    duration_option("--max-backoff", "max_backoff_seconds", help="The longest wait between attempts."),
    number_option("--backoff-multiplier", help="How fast the wait grows."),
    click.option(
        "--retry-on-4xx/--no-retry-on-4xx", default=None, help="Also retry 4xx other than 408 and 429."
    ),
)

limit_options = combined(
    click.option("--max-concurrency", type=int, help="Attempts in flight at once."),
    number_option("--rate", "rate_per_second", help="Attempts started per second."),
)

task_filter_options = combined(
    click.option("--lane", help="Only tasks in this lane."),
    click.option("--target", help="Only tasks for this target."),
    click.option("--group", "group_id", metavar="ID", help="Only tasks in this group."),
    label_option("Only tasks with this label."),
    click.option("--status", "last_status", type=int, help="Only tasks whose last HTTP status was this."),
    click.option("--error", "last_error", help="Only tasks with exactly this last error."),
    time_option("--created-after", help="Only tasks created at this time or later."),
    time_option("--created-before", help="Only tasks created before this time."),
)

bulk_options = combined(
    task_filter_options,
    click.option("--dry-run", is_flag=True, help="Count the tasks that match, and change nothing."),
)

_cursor_option = click.option("--cursor", help="Where the page before left off.")
optional_page_options = combined(
    click.option("--limit", type=int, help="Rows on a page, at most 200 [all]."), _cursor_option
)
page_options = combined(
    click.option("--limit", type=int, default=20, help="Rows on a page, at most 200 [20]."),
    _cursor_option,
)

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
