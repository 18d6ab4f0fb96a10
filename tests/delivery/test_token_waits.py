"""How long tasks are put back for while their target has no token."""

import asyncio

import msgspec
import pytest

from tests.target_delivery.support import numbered_tokens, oauth2
from workly.domain.clock import Clock
from workly.domain.targets import Auth
from workly.engine.targets.tokens import TIMEOUT_MS, TokenSockets, TokenSource
from workly.metrics import Meter


@pytest.fixture
def issuer(endpoint):
    return endpoint(numbered_tokens(held=True))


@pytest.fixture
async def tokens(make_client, issuer):
    source = TokenSource(
        make_client(), TokenSockets(2), Clock(), Meter(), msgspec.convert(oauth2(issuer.url), Auth), None
    )
    source.renew_if_due("")
    yield source
    await token_of(source, issuer)


async def token_of(tokens, issuer):
    issuer.release()
    if tokens._request:
        await tokens._request
    return tokens.header_line


async def test_a_few_come_back_soon_and_a_backlog_only_when_the_request_is_over(tokens):
    waits = [tokens.next_wait_ms() for _ in range(20_000)]
    assert max(waits[:100]) <= 1000
    assert TIMEOUT_MS / 2 < min(waits[5000:]) <= max(waits) <= TIMEOUT_MS


async def test_a_401_for_one_path_does_not_lengthen_the_rest_while_others_succeed(tokens, issuer):
    for _ in range(3):
        while not (line := await token_of(tokens, issuer)):
            await asyncio.sleep(tokens.next_wait_ms() / 1000)
            tokens.renew_if_due("")
        tokens.note_answer(line, 401)
        tokens.note_answer(line, 200)
    assert tokens.next_wait_ms() <= 1000


async def test_a_token_server_that_hangs_takes_half_of_the_sockets_for_tokens(make_client, issuer, endpoint):
    client, sockets, well = make_client(), TokenSockets(4), endpoint(numbered_tokens())
    *hung, other = [
        TokenSource(client, sockets, Clock(), Meter(), msgspec.convert(oauth2(server.url), Auth), None)
        for server in [*5 * [issuer], well]
    ]
    for source in (*hung, other):
        source.renew_if_due("")
    assert await token_of(other, well)
    assert len(await asyncio.to_thread(issuer.wait, 2)) == issuer.count() == 2

    requests = asyncio.gather(*(source._request for source in hung))
    while not (await asyncio.wait([requests], timeout=0.01))[0]:
        issuer.release()
    assert all(source.header_line for source in hung)


async def test_a_long_wait_for_a_socket_is_no_failure(make_client, issuer, monkeypatch):
    sockets = TokenSockets(2)
    source = TokenSource(
        make_client(), sockets, Clock(), Meter(), msgspec.convert(oauth2(issuer.url), Auth), None
    )
    async with sockets.one_for(issuer.url):
        with monkeypatch.context() as impatient:
            impatient.setattr("workly.engine.targets.tokens.TIMEOUT_MS", 0)
            source.renew_if_due("")
            given_up_on = asyncio.Event()
            assert source.call_soon_with_answer(given_up_on.set)
            await given_up_on.wait()
        assert max(source.next_wait_ms() for _ in range(20_000)) == TIMEOUT_MS
    assert await token_of(source, issuer)


async def test_a_request_that_nobody_has_wanted_during_its_wait_is_not_sent(make_client, issuer, monkeypatch):
    monkeypatch.setattr("workly.engine.targets.tokens._WANTED_SECONDS", -1)
    auth = msgspec.convert(oauth2(issuer.url), Auth)
    source = TokenSource(make_client(), TokenSockets(2), Clock(), Meter(), auth, None)
    source.renew_if_due("")
    assert not await token_of(source, issuer)
    assert issuer.count() == 0
