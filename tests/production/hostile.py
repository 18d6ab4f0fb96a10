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


JSON_VALUES = {
    **{name: b'"%b"' % text for name, text in TEXTS.items()},
    **{date: b'"%b"' % date.encode() for date in DATES},
    **{source: source.encode() for source in (*NUMBERS, "null", "true", "{}", "[null]")},
    "4000 digits": b"9" * 4000,
    "512 levels": nested(512),
    "5000 levels": nested(5000),
}

URL_VALUES = (
    *("%00", "a%0D%0AInjected:%201", "%ED%A0%BD", "%FF%C0", "%zz", "%2F", "%2E%2E", "%20", "9" * 5000),
    *(quote(text, safe="") for text in (TEXTS["odd Unicode"], TEXTS["syntax"], *DATES, *NUMBERS)),
    *("0001-01-01", "9999-12-31"),
)

_HOLE = "<hole>"


def bodies(shape, valid):
    """Yield (description, JSON): `valid`, with each hostile value in turn in each field of `shape`."""
    for place, body in _with_holes(inspect.type_info(shape), valid, ""):
        template = json.dumps(body).encode()
        is_whole_value = f'"{_HOLE}"'.encode() in template and not place.endswith("(name)")
        for name, source in (JSON_VALUES if is_whole_value else TEXTS).items():
            hole = f'"{_HOLE}"' if is_whole_value else _HOLE
            yield f"{name} in {place or 'the body'}", template.replace(hole.encode(), source)


def _with_holes(kind, valid, place):
    while isinstance(kind, inspect.UnionType | inspect.Metadata):
        kind = kind.type if isinstance(kind, inspect.Metadata) else kind.types[0]
    yield place, _HOLE
    if isinstance(valid, str) and valid.startswith("http"):
        yield f"{place} (path)", f"{valid}/{_HOLE}"
        yield f"{place} (password)", valid.replace("//", f"//me:{_HOLE}@")
    if isinstance(kind, inspect.StructType | inspect.DictType):
        valid = valid or {}
        yield f"{place} (name)", valid | {_HOLE: "a"}
        fields = getattr(kind, "fields", None)
        members = {field.encode_name: field.type for field in fields} if fields else {"X-A": kind.value_type}
        for name, member in members.items():
            for inner, value in _with_holes(member, valid.get(name), f"{place}.{name}"):
                yield inner, valid | {name: value}
    elif isinstance(kind, inspect.ListType):
        yield f"{place}[0]", [_HOLE]
