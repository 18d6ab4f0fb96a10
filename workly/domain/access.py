"""Who is calling, and what they may do."""

from dataclasses import dataclass
from typing import Literal

from workly.domain.errors import Forbidden

Role = Literal["admin", "enqueue", "read"]


@dataclass(frozen=True, slots=True)
class Caller:
    role: Role
    queues: tuple[str, ...] | None = None  # None is every queue.

    def require_role(self, *roles: Role) -> None:
        """An admin may do everything; anyone else must have one of these roles."""
        if self.role != "admin" and self.role not in roles:
            raise Forbidden(f"A key with the role {self.role!r} may not do this.")

    def require_queue(self, name: str) -> None:
        if self.queues is not None and name not in self.queues:
            raise Forbidden(f"This key may not enqueue into {name!r}.")


ADMIN = Caller("admin")
