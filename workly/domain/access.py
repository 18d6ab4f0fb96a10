"""Who is calling, and what they may do."""

from dataclasses import dataclass
from typing import Literal

from workly.domain.errors import Forbidden
from workly.domain.workspaces import DEFAULT_ID, DEFAULT_NAME

Role = Literal["admin", "enqueue", "read"]


@dataclass(frozen=True, slots=True)
class Caller:
    role: Role
    queues: tuple[str, ...] | None = None  # None is every queue.
    workspace_id: int = DEFAULT_ID
    workspace_name: str = DEFAULT_NAME
    key_id: str | None = None  # None for the server's own key, and where no key is asked for.
    key_name: str = "root"

    @property
    def is_root(self) -> bool:
        return self.key_id is None

    def require_root(self) -> None:
        if not self.is_root:
            raise Forbidden("Only the server's own WORKLY_API_KEY may do this.")

    def require_role(self, *roles: Role) -> None:
        """An admin may do everything; anyone else must have one of these roles."""
        if self.role != "admin" and self.role not in roles:
            raise Forbidden(f"A key with the role {self.role!r} may not do this.")

    def require_queue(self, name: str) -> None:
        if self.queues is not None and name not in self.queues:
            raise Forbidden(f"This key may not enqueue into {name!r}.")


ROOT = Caller("admin")
