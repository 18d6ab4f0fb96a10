"""Compare the CPU that one request costs with our HTTP client and with aiohttp's.

Both send the same signed request to one endpoint, which has a process of its own so that its CPU is not
counted. Their rounds alternate, and the connections are opened before each is measured.
"""

import argparse
import asyncio
import multiprocessing
import os
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial
from multiprocessing.connection import Connection

import aiohttp
import uvloop

from loadtest.traffic import FILLER, Endpoint
from workly.delivery.client import Client
from workly.delivery.guard import Guard
from workly.delivery.headers import as_dict, stored_lines
from workly.delivery.signing import Signer

BODY = f'{{"n":1,"text":"{FILLER}"}}'.encode()
HEADER_LINES = stored_lines('{"Content-Type": "application/json"}', None) + Signer("secret").lines(0, BODY)
HEADERS = as_dict(HEADER_LINES)
TIMEOUT_SECONDS = 30

Send = Callable[[], Awaitable[int | None]]


def serve(parent: Connection) -> None:
    async def until_parent_ends() -> None:
        async with Endpoint() as endpoint:
            parent.send(endpoint.url)
            await asyncio.to_thread(parent.poll, None)

    uvloop.run(until_parent_ends())


async def send_ours(client: Client, url: str) -> int | None:
    """Through `fetch`, so that both pay for a future. The dispatcher uses `send`, which needs none."""
    return (await client.fetch("POST", url, HEADER_LINES, BODY, TIMEOUT_SECONDS * 1000)).status


async def send_aiohttp(session: aiohttp.ClientSession, url: str) -> int:
    async with session.post(url, headers=HEADERS, data=BODY, allow_redirects=False) as response:
        await response.content.read(4096)
        return response.status


async def cpu_us_per_request(send: Send, requests: int, concurrency: int) -> float:
    remaining = iter(range(requests))

    async def keep_sending() -> None:
        for _ in remaining:
            if (status := await send()) != 204:
                raise RuntimeError(f"expected a 204, and got {status}")

    started = time.process_time()
    await asyncio.gather(*(keep_sending() for _ in range(concurrency)))
    return (time.process_time() - started) / requests * 1e6


async def compare(url: str, requests: int, concurrency: int, rounds: int) -> dict[str, list[float]]:
    client = Client(Guard.parse("", ""), max_connections=concurrency)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        auto_decompress=False,
        skip_auto_headers=["Accept"],
    ) as session:
        senders = {"workly": partial(send_ours, client, url), "aiohttp": partial(send_aiohttp, session, url)}
        costs: dict[str, list[float]] = {name: [] for name in senders}
        for _ in range(rounds):
            for name, send in senders.items():
                await cpu_us_per_request(send, concurrency, concurrency)
                costs[name].append(await cpu_us_per_request(send, requests, concurrency))
    client.close()
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m loadtest.client_cost", description=__doc__)
    parser.add_argument("--requests", type=int, default=20_000, help="per client and round [20000]")
    parser.add_argument("--concurrency", type=int, default=100, help="requests in flight [100]")
    parser.add_argument("--rounds", type=int, default=5, help="runs of which a median is taken [5]")
    options = parser.parse_args()
    if min(vars(options).values()) <= 0:
        parser.error("--requests, --concurrency and --rounds must be above 0")
    os.environ["no_proxy"] = "*"  # Our client would use a proxy, and aiohttp's would not.

    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    endpoint = processes.Process(target=serve, args=(theirs,))
    endpoint.start()
    theirs.close()
    with ours:
        costs = uvloop.run(compare(ours.recv(), **vars(options)))
    endpoint.join()

    medians = {name: statistics.median(rounds) for name, rounds in costs.items()}
    for name, rounds in costs.items():
        print(f"{name:8} {medians[name]:6.1f} µs of CPU per request ({min(rounds):.1f} to {max(rounds):.1f})")
    print(f"aiohttp costs {medians['aiohttp'] / medians['workly']:.1f} times as much")


if __name__ == "__main__":
    main()
