"""Making text from tasks, endpoints and files safe to show in a terminal."""

import re

# Controls (which start escape codes), line separators, direction overrides and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with anything that a terminal would act on spelled out as a JSON escape."""
    return _UNSAFE.sub(lambda found: "\\n" if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
