"""Loading the Lua scripts."""

import functools
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parent.parent
# A wheel has them inside the package, and a checkout beside it.
_FOLDER = _PACKAGE / "lua" if (_PACKAGE / "lua").is_dir() else _PACKAGE.parent / "lua"
_INCLUDE = re.compile(r"^--# include (\w+)$", re.MULTILINE)
_COMMENT_OR_INDENT = re.compile(r"^ *(--.*)?", re.MULTILINE)


class Script(NamedTuple):
    source: str
    sha: str


@functools.cache
def load(name: str) -> Script:
    source = _INCLUDE.sub(lambda line: _read(f"include/{line[1]}"), _read(name))
    source = _COMMENT_OR_INDENT.sub("", source)  # fakeredis compiles a script anew at every call.
    return Script(source, sha_of(source))


def sha_of(source: str) -> str:
    return hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


def _read(name: str) -> str:
    return (_FOLDER / f"{name}.lua").read_text(encoding="utf-8")
