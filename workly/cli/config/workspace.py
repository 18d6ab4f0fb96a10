"""Finding the one workspace that a workly.yaml applies to."""

import click

from workly import NotFoundError, PermissionDeniedError, WorkspaceNotFoundError
from workly.cli.config.loading import Config
from workly.cli.connection import Connection
from workly.domain.workspaces import DEFAULT_NAME


def current_workspace(server: Connection) -> str:
    try:
        return server.whoami().workspace or DEFAULT_NAME
    except WorkspaceNotFoundError:
        raise
    except NotFoundError:  # The reference has no such route.
        return DEFAULT_NAME


def select_workspace(config: Config, server: Connection) -> str:
    """Send the connection's calls to the file's workspace, if it names one. Return the one they reach."""
    wanted = config.workspace
    if wanted is None:
        return current_workspace(server)
    if server.workspace not in (None, wanted):
        raise _refusal(config, f"--workspace or WORKLY_WORKSPACE says {server.workspace}")
    server.use_workspace(wanted)
    try:
        reached = current_workspace(server)
    except WorkspaceNotFoundError:
        raise _refusal(config, f"there is none; `workly workspaces put {wanted}` makes it") from None
    except PermissionDeniedError as error:
        if error.code != "forbidden":
            raise
        server.use_workspace(None)
        raise _refusal(config, f"the API key belongs to {current_workspace(server)}") from None
    if reached != wanted:  # An older server ignores the header.
        raise _refusal(config, "this server has no workspaces")
    return wanted


def _refusal(config: Config, reason: str) -> click.ClickException:
    return click.ClickException(
        f"{config.file} is for workspace {config.workspace}, but {reason}. Nothing was changed."
    )
