"""Values that break careless servers, and every place in a request where one can go.

None of them is a URL or a host name, so a request that takes one is still aimed at the test's own endpoint.
"""

import json
from urllib.parse import quote

from msgspec import inspect

# What goes between the quotes of a JSON string.
TEXTS = {
    "NUL": rb"a\u0000b",
    "CRLF": rb"a\r\nInjected: 1",
    "a lone surrogate": rb"a\ud83d",
    "invalid UTF-8": b"a\xff\xc0",
    "odd Unicode": "İß\u2028\u202e\x85\uffff²💥".encode(),
    "syntax": rb"'); -- %_ \\ \" $1 :id {a} %00 %zz <b>",
    "a space": b" ",
    "nothing": b"",
    "much": b"9" * 5000,
}
DATES = (
    "0000-00-00T00:00:00Z",
    "0001-01-01T00:00:00Z",
    "0001-01-01T00:00:00+23:59",
    "9999-12-31T23:59:59.999999999Z",
    "9999-12-31T23:59:59-23:59",
)
NUMBERS = ("0", "-1", "5e-324", "2147483648", "253402300799", "9223372036854775808", "1e308", "1e999", "NaN")


def nested(levels):
    return b"[" * levels + b"]" * levels


STRINGS = {name: b'"%b"' % text for name, text in TEXTS.items()}
TIMES = {date: b'"%b"' % date.encode() for date in DATES}
FIGURES = {number: number.encode() for number in NUMBERS} | {"4000 digits": b"9" * 4000}
MISFITS = {"null": b"null", "an empty object": b"{}", "5000 levels": nested(5000)}
JSON_VALUES = STRINGS | TIMES | FIGURES | MISFITS | {"512 levels": nested(512)}

PATH_VALUES = (
    *("%00", "a%0D%0AInjected:%201", "%ED%A0%BD", "%FF%C0", "%zz", "%2E%2E", "9" * 5000, "1e999"),
    *(quote(TEXTS[name], safe="") for name in ("odd Unicode", "syntax")),
)
QUERY_VALUES = (*PATH_VALUES, "", "-1", "9223372036854775808", "NaN", *map(quote, DATES), "9999-12-31")

_HOLE = "<hole>"
_IN_QUOTES = f'"{_HOLE}"'


def bodies(shape, valid, only=""):
    """Yield (description, JSON): `valid`, with one hostile value in any field, or in `only` that one."""
    for place, body, hole, values in _places(inspect.type_info(shape), valid, ""):
        if place.startswith(only and f".{only}"):
            template = json.dumps(body).encode()
            for name, source in values.items():
                yield f"{name} in {place or 'the body'}", template.replace(hole.encode(), source)


def _places(kind, valid, place):
    """Yield a place's name, a value with a hole there, the hole's spelling, and what to fill it with."""
    while isinstance(kind, inspect.UnionType | inspect.Metadata):
        kind = kind.type if isinstance(kind, inspect.Metadata) else kind.types[0]
    yield place, _HOLE, _IN_QUOTES, _values_for(kind, place) | MISFITS
    if isinstance(valid, str) and valid.startswith("http"):
        yield f"{place} (path)", f"{valid}/{_HOLE}", _HOLE, TEXTS
        yield f"{place} (password)", valid.replace("//", f"//me:{_HOLE}@"), _HOLE, TEXTS
    if isinstance(kind, inspect.StructType | inspect.DictType):
        valid = valid or {}
        yield f"{place} (name)", valid | {_HOLE: "a"}, _HOLE, TEXTS
        fields = getattr(kind, "fields", None)
        members = {field.encode_name: field.type for field in fields} if fields else {"X-A": kind.value_type}
        for name, member in members.items():
            for inner, value, *filling in _places(member, valid.get(name), f"{place}.{name}"):
                yield inner, valid | {name: value}, *filling
    elif isinstance(kind, inspect.ListType):
        yield f"{place}[0]", [_HOLE], _IN_QUOTES, STRINGS | MISFITS


def _values_for(kind, place):
    """Those that get past the check of the field's type."""
    match kind:
        case inspect.RawType():
            return JSON_VALUES
        case inspect.StrType():
            return STRINGS | TIMES if place.endswith(("_at", "_after", "_before")) else STRINGS
        case inspect.IntType() | inspect.FloatType():
            return FIGURES
    return {"NUL": STRINGS["NUL"]}
