"""The Workly SDK: `workly.Workly`, `workly.AsyncWorkly`, `workly.verify_signature` and their types."""

from importlib import import_module
from typing import TYPE_CHECKING

from workly._version import __version__ as __version__

if TYPE_CHECKING:
    from workly.sdk.public import *  # noqa: F403
else:
    # Loaded on first use: the server lives in this package too, and has no need of httpx.
    def __getattr__(name):
        public = import_module("workly.sdk.public")
        if name != "__all__" and name not in public.__all__:
            raise AttributeError(f"module 'workly' has no attribute {name!r}")
        return globals().setdefault(name, getattr(public, name))

    def __dir__():
        return __getattr__("__all__")
