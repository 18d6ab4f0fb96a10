"""Everything that one process works with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from workly.delivery.client import Client
from workly.delivery.notices import Mailer
from workly.delivery.signing import Signer
from workly.domain.clock import Clock
from workly.domain.ids import IdMaker, random_token
from workly.metrics import Meter
from workly.operations.engine.catalog import Catalog
from workly.operations.engine.link import Link
from workly.operations.engine.mirror import Mirror
from workly.operations.engine.relay import Relay
from workly.store.sql import Database

P = TypeVar("P")


@dataclass(frozen=True)
class Policy:
    """The settings that operations follow. A retention of 0 is for ever."""

    max_payload_bytes: int
    auto_create_queues: bool
    retention_ms: int
    failed_retention_ms: int
    run_retention_ms: int
    api_key: str | None
    public_url: str | None


class Context:
    def __init__(
        self, db: Database, link: Link, policy: Policy, signer: Signer, client: Client, mailer: Mailer | None
    ) -> None:
        self.db, self.link, self.policy = db, link, policy
        self.signer, self.client, self.mailer = signer, client, mailer
        self.process_id = random_token()
        self.clock, self.ids, self.meter, self.catalog = Clock(), IdMaker(), Meter(), Catalog(db)
        self.mirror = Mirror(db, self.catalog, self.clock)
        self.relay = Relay(db, link, self.mirror)
        self._parts: dict[object, Any] = {}

    def part(self, make: Callable[["Context"], P]) -> P:
        """The process's one instance of something that an operation keeps between calls."""
        if make not in self._parts:
            self._parts[make] = make(self)
        part: P = self._parts[make]
        return part

    def new_id(self, prefix: str = "") -> str:
        return self.ids.one(prefix, self.clock.now_ms())
