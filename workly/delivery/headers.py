"""A task's stored headers as the lines that go on the wire."""

from functools import lru_cache

import orjson

from workly._version import __version__

# Most tasks share one short text. Long ones stay out of the cache, which bounds it in bytes.
_LONGEST_CACHED = 2048


def stored_lines(headers_json: str, traceparent: str | None) -> str:
    """Render validated headers. The enqueue call's `traceparent` beats a stored one."""
    render = _render_cached if len(headers_json) <= _LONGEST_CACHED else _render
    lines, stored_trace_line = render(headers_json)
    if traceparent and traceparent.isprintable():
        return f"{lines}Traceparent: {traceparent}\r\n"
    return lines + stored_trace_line


def as_dict(lines: str) -> dict[str, str]:
    return dict(line.split(": ", 1) for line in lines.split("\r\n") if line)


def _render(headers_json: str) -> tuple[str, str]:
    headers = {"User-Agent": f"Workly/{__version__}", "Accept-Encoding": "gzip"}
    for name, value in orjson.loads(headers_json).items():
        headers["-".join(map(str.capitalize, name.split("-")))] = value.strip(" \t")
    lines = {name: f"{name}: {value}\r\n" for name, value in headers.items()}
    trace_line = lines.pop("Traceparent", "")
    return "".join(lines.values()), trace_line


_render_cached = lru_cache(maxsize=1024)(_render)
