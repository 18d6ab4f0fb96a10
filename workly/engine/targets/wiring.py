"""Putting the services for targets together."""

from dataclasses import dataclass
from functools import partial

from workly.delivery.client import Sender
from workly.domain.clock import Clock
from workly.domain.ids import IdMaker
from workly.engine.postponing import Postponer
from workly.engine.runtime.loop import Loop
from workly.engine.runtime.problems import Problems
from workly.engine.targets.cache import TargetCache
from workly.engine.targets.health import TargetHealth
from workly.engine.targets.sending import TargetSender
from workly.engine.targets.tokens import TokenSockets, TokenSource
from workly.metrics import Meter
from workly.store.sql import Database
from workly.vault.targets import TargetSecrets


@dataclass(frozen=True)
class TargetTools:
    secrets: TargetSecrets
    token_client: Sender  # It is never traced, since a token request is no attempt.
    token_sockets: TokenSockets


class TargetServices:
    def __init__(
        self,
        db: Database,
        client: Sender,
        tools: TargetTools,
        postponer: Postponer,
        clock: Clock,
        ids: IdMaker,
        meter: Meter,
        problems: Problems,
    ) -> None:
        make_tokens = partial(TokenSource, tools.token_client, tools.token_sockets, clock, meter)
        self.cache = cache = TargetCache(db, tools.secrets, clock, make_tokens)
        self.health = health = TargetHealth(db, clock, ids, meter)
        self.sender = sender = TargetSender(client, cache, postponer, health, clock, problems)
        self.loops = [
            Loop("read_targets", sender.read_targets, sender.has_unread),
            Loop("judge_targets", health.judge_targets, health.has_news),
        ]
