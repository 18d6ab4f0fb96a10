"""Lookups that wait for a thread."""

import asyncio
import socket
import threading

from workly.delivery import resolver


async def test_a_lookup_that_nobody_waits_for_any_more_takes_no_thread(names, monkeypatch):
    monkeypatch.setattr(resolver, "_THREADS", 1)
    may_answer = threading.Event()
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *args, **more: may_answer.wait() and names.getaddrinfo(*args, **more)
    )
    names.update(dict.fromkeys(("slow", "given-up", "wanted"), ("127.0.0.1",)))
    lookups = resolver.Resolver()
    slow, given_up, wanted, wanted_too = (
        asyncio.create_task(lookups.addresses(host)) for host in ("slow", "given-up", "wanted", "wanted")
    )
    await asyncio.sleep(0)
    given_up.cancel()
    wanted_too.cancel()
    await asyncio.wait([given_up, wanted_too])
    may_answer.set()

    assert await slow == await wanted == ["127.0.0.1"]
    assert names.asked == ["slow", "wanted"]
    assert await lookups.addresses("given-up") == ["127.0.0.1"]
    lookups.close()
