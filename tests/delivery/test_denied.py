"""A request's own deny list, which is its workspace's. Nothing lifts it."""

import pytest

LOOPBACK = "127.0.0.0/8"


async def error_of(client, url, denied):
    return (await client.fetch("POST", url, "", b"", 8000, denied)).error or ""


async def is_blocked(client, url, denied):
    return (await error_of(client, url, denied)).startswith("destination blocked")


@pytest.mark.parametrize("denied", [LOOPBACK, "private", "127.0.0.2,127.0.0.1"])
async def test_an_exception_an_open_connection_and_a_known_name_do_not(make_client, serve, names, denied):
    peer, client = await serve(), make_client(allow=LOOPBACK)
    url = peer.url.replace("127.0.0.1", "localhost")
    assert not await error_of(client, url, "")

    assert await is_blocked(client, url, denied)

    assert not await error_of(client, url, "")
    assert (len(peer.requests), names.asked.count("localhost")) == (2, 1)


async def test_it_adds_to_the_server_s_list(make_client, serve):
    peer = await serve()
    assert not await error_of(make_client(), peer.url, "127.0.0.2")
    assert await is_blocked(make_client(deny=LOOPBACK), peer.url, "none")


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_does_not(make_client, serve, names, scheme):
    proxy, names["shop.test"] = await serve(), ["127.0.0.2", "127.0.0.3"]
    client = make_client(HTTP_PROXY=proxy.url, HTTPS_PROXY=proxy.url)

    for host in ("shop.test", "127.0.0.3", "[::ffff:127.0.0.3]"):
        assert await is_blocked(client, f"{scheme}://{host}", "127.0.0.3")
    assert (await error_of(client, f"{scheme}://unknown.test", "127.0.0.3")).startswith("no such host")

    assert not proxy.requests
    assert not await error_of(client, "http://shop.test", "127.0.0.1")  # The proxy itself may be on the list.
