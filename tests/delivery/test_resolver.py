"""Lookups that wait for a thread."""

import asyncio
import socket
import threading

import pytest

from tests.delivery.peers import until
from workly.delivery import resolver


@pytest.fixture
def may_answer(names, monkeypatch):
    monkeypatch.setattr(resolver, "_THREADS", 1)
    may_answer = threading.Event()
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *args, **more: may_answer.wait() and names.getaddrinfo(*args, **more)
    )
    names.update(dict.fromkeys(("slow", "given-up", "wanted"), ("127.0.0.1",)))
    yield may_answer
    may_answer.set()


@pytest.fixture
async def lookups(may_answer):
    lookups = resolver.Resolver()
    yield lookups
    lookups.close()


async def begin(lookups, *hosts):
    waits = [asyncio.create_task(lookups.addresses(host)) for host in hosts]
    await asyncio.sleep(0)
    return waits


async def give_up(*waits):
    for wait in waits:
        wait.cancel()
    await asyncio.wait(waits)


async def test_a_lookup_that_nobody_waits_for_any_more_takes_no_thread(
    names, lookups, may_answer, monkeypatch
):
    monkeypatch.setattr(resolver, "_KEEP_PLACE_SECONDS", 0)
    slow, given_up, wanted, wanted_too = await begin(lookups, "slow", "given-up", "wanted", "wanted")
    await give_up(given_up, wanted_too)
    await until(lambda: "given-up" not in lookups._lookups)
    may_answer.set()

    assert await slow == await wanted == ["127.0.0.1"]
    assert names.asked == ["slow", "wanted"]
    assert await lookups.addresses("given-up") == ["127.0.0.1"]


async def test_a_retry_has_the_place_of_the_attempt_before_it(names, lookups, may_answer):
    slow, given_up, wanted = await begin(lookups, "slow", "given-up", "wanted")
    await give_up(given_up)
    [retry] = await begin(lookups, "given-up")
    may_answer.set()

    assert await slow == await retry == await wanted == ["127.0.0.1"]
    assert names.asked == ["slow", "given-up", "wanted"]
