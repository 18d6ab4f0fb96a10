"""Workspaces: teams, stages or customers who share a server, and nothing else."""

import functools
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType

DEFAULT_ID, DEFAULT_NAME = 0, "default"
_LARGEST_QUOTA = 10**12


class WorkspaceSettings(msgspec.Struct, kw_only=True):
    """As they are stored, where a newer server may have added keys."""

    max_queues: (
        Annotated[int, Meta(ge=0, le=_LARGEST_QUOTA, description="Queues and schedules together.")]
        | UnsetType
    ) = UNSET
    max_unfinished_tasks: (
        Annotated[int, Meta(ge=0, le=_LARGEST_QUOTA, description="The count may lag by 5 s.")] | UnsetType
    ) = UNSET
    max_enqueues_per_second: (
        Annotated[float, Meta(gt=0, le=_LARGEST_QUOTA, description="Tasks, over all servers.")] | UnsetType
    ) = UNSET
    deny_networks: Annotated[list[str], Meta(description="Added to the server's own list.")] | UnsetType = (
        UNSET
    )


class Workspace(msgspec.Struct, eq=False, weakref=True, dict=True):
    """A workspace as it was at one moment.

    Each of its queues has a copy, and a change to the workspace makes a new version of them all. So whoever
    has a queue at its current version has its workspace as it is now, at no cost.
    """

    id: int  # It is never used again.
    name: str
    created_at: int = 0
    settings: WorkspaceSettings = msgspec.field(default_factory=WorkspaceSettings)
    # These are encrypted. The default workspace has none, and signs with the server's.
    signing_secret: str | None = None
    previous_signing_secret: str | None = None
    previous_signs_until: int = 0

    @functools.cached_property
    def denied_networks(self) -> str:
        """A comma list, as the HTTP client takes it."""
        networks = self.settings.deny_networks
        return ",".join(networks) if networks else ""


DEFAULT = Workspace(DEFAULT_ID, DEFAULT_NAME)


def write_workspace(workspace: Workspace) -> str:
    return msgspec.json.encode(workspace).decode()


@functools.lru_cache(maxsize=4096)
def read_workspace(stored: str | None) -> Workspace:
    """A queue that was made before there were workspaces has no copy."""
    return msgspec.json.decode(stored, type=Workspace) if stored else DEFAULT


def full_name(workspace_id: int, name: str) -> str:
    """The name of a queue or a schedule, made unique over all workspaces. No name has a slash of its own."""
    return name if workspace_id == DEFAULT_ID else f"{workspace_id}/{name}"


def split_name(full: str) -> tuple[int, str]:
    workspace_id, _, name = full.rpartition("/")
    return int(workspace_id or DEFAULT_ID), name
