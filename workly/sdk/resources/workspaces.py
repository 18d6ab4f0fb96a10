"""These calls name no workspace in a header: the client's own may be the one that has yet to be made."""

from types import NoneType
from typing import Unpack

from workly.sdk.binding import Async, Blocking, Pages, Resource, listing, operation
from workly.sdk.encoding import body, path
from workly.sdk.inputs import WorkspaceSpec
from workly.sdk.results import Workspace, WorkspacePage
from workly.sdk.transport import Steps


class WorkspaceOperations(Resource):
    @listing
    def list(self, *, page_size: int | None = None) -> Pages[Workspace]:
        """Every workspace, with its counts."""
        return Pages(lambda cursor: self._page(cursor, page_size), "workspaces")

    @operation
    def list_page(self, *, cursor: str | None = None, limit: int | None = None) -> Steps[WorkspacePage]:
        """One page of `list`."""
        return self._page(cursor, limit)

    @operation
    def get(self, name: str) -> Steps[Workspace]:
        """One workspace, with its counts."""
        return self._call(Workspace, "GET", path("/workspaces/{}", name), in_workspace=False)

    @operation
    def put(self, name: str, **settings: Unpack[WorkspaceSpec]) -> Steps[Workspace]:
        """Create a workspace or replace its settings. A quota that is left out is lifted."""
        where = path("/workspaces/{}", name)
        return self._call(Workspace, "PUT", where, body=body(settings), in_workspace=False)

    @operation
    def delete(self, name: str) -> Steps[None]:
        """Delete a workspace with its keys and all its data."""
        return self._call(NoneType, "DELETE", path("/workspaces/{}", name), in_workspace=False)

    def _page(self, cursor: str | None, limit: int | None) -> Steps[WorkspacePage]:
        query = {"cursor": cursor, "limit": limit}
        return self._call(WorkspacePage, "GET", "/workspaces", query=query, in_workspace=False)


class Workspaces(WorkspaceOperations, Blocking):
    """`Workly.workspaces`, for the root key."""


class AsyncWorkspaces(WorkspaceOperations, Async):
    """`AsyncWorkly.workspaces`, for the root key."""
