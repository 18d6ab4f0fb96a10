"""A task's stored headers as the lines that go on the wire."""

from functools import lru_cache

import orjson

from workly._version import __version__

# Most tasks share one short text. Long ones stay out of the cache, which bounds it in bytes.
_LONGEST_CACHED = 2048
_DEFAULT_LINES = {
    "User-Agent": f"User-Agent: Workly/{__version__}\r\n",
    "Accept-Encoding": "Accept-Encoding: gzip\r\n",
}


def stored_lines(headers_json: str, traceparent: str | None, dropped: tuple[str, ...] = ()) -> str:
    """Render validated headers, but for the lines that begin as one of `dropped` does.

    The enqueue call's `traceparent` beats a stored one.
    """
    render = _render_cached if len(headers_json) <= _LONGEST_CACHED else _render
    lines, stored_trace_line = render(headers_json, dropped)
    if traceparent and traceparent.isprintable() and "Traceparent:" not in dropped:
        return f"{lines}Traceparent: {traceparent}\r\n"
    return lines + stored_trace_line


def line_of(name: str, value: str) -> str:
    value = value.strip(" \t")
    return f"{_spelt(name)}: {value}\r\n"


@lru_cache(maxsize=128)
def _spelt(name: str) -> str:
    """Names are spelt one way, so that two lines of the same header begin alike."""
    return "-".join(map(str.capitalize, name.split("-")))


def without(lines: str, beginnings: tuple[str, ...]) -> str:
    return "".join([f"{line}\r\n" for line in lines.split("\r\n")[:-1] if not line.startswith(beginnings)])


def as_dict(lines: str) -> dict[str, str]:
    return dict(line.split(": ", 1) for line in lines.split("\r\n") if line)


def _render(headers_json: str, dropped: tuple[str, ...]) -> tuple[str, str]:
    stored = {_spelt(name): line_of(name, value) for name, value in orjson.loads(headers_json).items()}
    lines = _DEFAULT_LINES | stored
    if dropped:
        lines = {name: line for name, line in lines.items() if not line.startswith(dropped)}
    trace_line = lines.pop("Traceparent", "")
    return "".join(lines.values()), trace_line


_render_cached = lru_cache(maxsize=1024)(_render)
