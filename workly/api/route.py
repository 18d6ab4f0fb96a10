"""One route. What it takes and gives is read from its operation's signature, so nothing is declared twice.

An operation's parameters are filled by name: `query`, `body`, `traceparent`, or a part of the path.
"""

import inspect
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from workly.domain.access import Caller, Role, has_any
from workly.operations.common import MaybeCreated, Operation
from workly.wire.requests import ShownRequest


class Route:
    def __init__(
        self,
        method: str,
        path: str,
        operation: Operation,
        *roles: Role,
        root_only: bool = False,
        strict: bool = False,
        needs_body: bool = True,
        took_any_body: bool = False,
        most_tasks: int = 0,
        takes_value: bool = False,
    ) -> None:
        self.method, self.path, self.operation = method, path, operation
        self.roles = roles  # Who may call it, besides admins and the roles that build on these.
        self.root_only = root_only  # Not even an admin may call it, but only the server's own key.
        # A slip would widen what it does, so unknown keys, nulls and query parameters are refused.
        self.strict = strict
        self.needs_body = needs_body  # If not, none at all stands for `{}`.
        self.took_any_body = took_any_body  # The first release read none, so one that is no object is none.
        self.most_tasks = most_tasks  # A route that enqueues goes through admission control.
        self.takes_value = takes_value  # Its body may hold 1 MiB of JSON, however small payloads must be.
        hints = get_type_hints(operation)
        self.parameters = frozenset(inspect.signature(operation).parameters)
        self.query: Any = hints.get("query")
        self.body: Any = hints.get("body")
        # `MaybeCreated` is answered with 201 if something was created, and None with 204.
        self.may_create = get_origin(hints["return"]) is MaybeCreated
        self.reply: Any = get_args(hints["return"])[0] if self.may_create else hints["return"]
        self.is_json_both_ways = bool(self.body) and isinstance(self.reply, msgspec.StructMeta)
        # Enqueuing adds its URLs by itself, which spares it a walk through its reply.
        self.shows_urls = not most_tasks and _holds(self.reply, ShownRequest)

    def allows(self, caller: Caller) -> bool:
        return caller.is_root if self.root_only else has_any(caller.role, self.roles)

    def allowed_roles(self) -> list[Role]:
        """The roles of the made keys that may call it."""
        return [role for role in get_args(Role) if not self.root_only and has_any(role, self.roles)]

    def __repr__(self) -> str:
        return f"{self.method} {self.path}"


def _holds(kind: Any, wanted: type) -> bool:
    """Whether a value of this type can have a `wanted` anywhere inside it."""
    if isinstance(kind, msgspec.StructMeta):
        return issubclass(kind, wanted) or any(_holds(one, wanted) for one in get_type_hints(kind).values())
    return any(_holds(one, wanted) for one in get_args(kind))
