"""Who is calling, and what they may do."""

from dataclasses import dataclass
from typing import Literal

from workly.domain.errors import Forbidden
from workly.domain.queues import is_name
from workly.domain.workspaces import DEFAULT_ID, DEFAULT_NAME

Role = Literal["admin", "app", "enqueue", "operator", "read"]
# A role may do all that the one it builds on may.
_BUILDS_ON: dict[Role, Role] = {"app": "enqueue", "operator": "read"}


def has_any(role: Role, wanted: tuple[Role, ...]) -> bool:
    """An admin has every role."""
    return role == "admin" or role in wanted or _BUILDS_ON.get(role) in wanted


def is_queue_pattern(text: str) -> bool:
    """A name, or the start of one and then `*`."""
    return text == "*" or is_name(text.removesuffix("*"))


@dataclass(frozen=True, slots=True)
class Caller:
    role: Role
    queues: tuple[str, ...] | None = None  # Patterns. None is every queue.
    workspace_id: int = DEFAULT_ID
    workspace_name: str = DEFAULT_NAME
    key_id: str | None = None  # None for the server's own key, and where no key is asked for.
    key_name: str = "root"

    @property
    def is_root(self) -> bool:
        return self.key_id is None

    def refusal(self, *, needs_root: bool = False) -> Forbidden:
        if needs_root:
            return Forbidden("Only the server's own WORKLY_API_KEY may do this.")
        return Forbidden(f"A key with the role {self.role!r} may not do this.")

    @property
    def is_redacted(self) -> bool:
        """Whether secrets are taken out of its replies. `enqueue` is shown no request but its own."""
        return self.role not in ("admin", "enqueue")

    def require_role(self, *roles: Role) -> None:
        if not has_any(self.role, roles):
            raise self.refusal()

    def may_use(self, name: str) -> bool:
        """The name is that of a queue or a schedule."""
        return (
            self.queues is None
            or name in self.queues
            or any(pattern[-1] == "*" and name.startswith(pattern[:-1]) for pattern in self.queues)
        )

    def require_queue(self, name: str) -> None:
        if not self.may_use(name):
            raise Forbidden(f"This key is limited to certain queues, and may not use {name[:80]!r}.")


ROOT = Caller("admin")
