"""When a target asks for its token. The token server is real, and the time is the test's."""

import pytest

from tests.delivery.peers import until
from tests.engine.clock import Clock as StoppedClock
from tests.harness import Reply
from tests.target_delivery.support import numbered_tokens
from workly.delivery.client import Client
from workly.delivery.guard import Guard
from workly.domain.clock import Clock
from workly.domain.targets import Auth, OAuth2
from workly.domain.tasks import Task
from workly.engine.targets import tokens
from workly.metrics import Meter, catalog


class Source(tokens.TokenSource):
    async def after(self, seconds):
        """Return the token that an attempt would find, and let any request that it causes end."""
        self.time.now_ms += round(seconds * 1000)
        self.renew_if_due("")
        found = self.header_line
        await until(lambda: self._request is None)
        return found.strip().rpartition(" ")[2]

    @property
    def requests(self):
        return sum(n for series, n in self._meter.counters.items() if series[0] == catalog.TOKEN_REQUESTS)


@pytest.fixture
async def source(monkeypatch, endpoint):
    time, client = (
        StoppedClock(monkeypatch),
        Client(Guard.parse("", ""), max_connections=10, proxy_loopback=False),
    )

    def make(*replies):
        auth = Auth(oauth2=OAuth2(token_url=endpoint(*replies).url, client_id="id", client_secret="secret"))
        made = Source(client, tokens.TokenSockets(2), Clock(), Meter(), auth, None)
        made.time = time
        return made

    yield make
    client.close()


async def test_the_next_token_is_fetched_while_the_last_is_still_sent(source):
    one = source(numbered_tokens())
    assert [await one.after(seconds) for seconds in (0, 3500, 50, 0)] == ["", "token-1", "token-1", "token-2"]
    assert one.requests == 2


async def test_a_token_outlasts_a_failed_renewal_but_not_its_expiry(source):
    one = source(numbered_tokens(), Reply(500))
    assert [await one.after(seconds) for seconds in (0, 3550, 30, 15)] == ["", "token-1", "token-1", ""]


async def test_a_failing_server_is_asked_less_and_less_often(source):
    one = source(Reply(500))
    for _ in range(600):
        await one.after(0.1)
    assert one.requests == 15


async def test_so_is_one_whose_tokens_are_all_refused(source):
    one = source(numbered_tokens())
    for _ in range(600):
        if await one.after(0.1):
            one.note_answer(one.header_line, 401)
    assert one.requests == 15


async def test_a_late_401_leaves_the_next_token_alone(source):
    one = source(numbered_tokens())
    await one.after(0)
    first = one.header_line
    one.note_answer(first, 401)
    await one.after(1)

    one.note_answer(first, 401)

    assert (await one.after(5), one.requests) == ("token-2", 2)


async def test_a_failure_counts_for_the_tasks_that_were_due_and_not_for_long(source):
    one = source(Reply(500))
    due, later = (Task("id", 1, 0, one.time.now_ms + offset) for offset in (-1, 1))
    await one.after(0)

    assert (one.failure_for(due).outcome, one.failure_for(later)) == ("network_error", None)
    one.time.now_ms += 60_000
    assert one.failure_for(due) is None


async def test_a_server_that_never_answers_is_a_failure(source, monkeypatch):
    monkeypatch.setattr(tokens, "TIMEOUT_MS", 50)
    one = source(Reply(held=True))
    await one.after(0)
    assert one.failure_for(Task("id", 1, 0, 0)).error == "no token: no response within 50ms"
