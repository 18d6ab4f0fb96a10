from typing import Unpack

from workly.sdk.binding import Async, Blocking, Pages, Resource, listing, operation
from workly.sdk.inputs import AuditQuery
from workly.sdk.results import AuditEntry, AuditPage
from workly.sdk.transport import Steps


class AuditOperations(Resource):
    @listing
    def list(self, *, page_size: int | None = None, **matching: Unpack[AuditQuery]) -> Pages[AuditEntry]:
        """Who changed what in this workspace, newest first."""
        return self._pages(AuditPage, "entries", "/audit", {**matching, "limit": page_size})

    @operation
    def list_page(
        self, *, cursor: str | None = None, limit: int | None = None, **matching: Unpack[AuditQuery]
    ) -> Steps[AuditPage]:
        """One page of `list`."""
        return self._call(AuditPage, "GET", "/audit", query={**matching, "cursor": cursor, "limit": limit})


class Audit(AuditOperations, Blocking):
    """`Workly.audit`."""


class AsyncAudit(AuditOperations, Async):
    """`AsyncWorkly.audit`."""
