"""What an endpoint's answer comes to, however it is framed."""

import asyncio
import gzip
import itertools
import random
import tracemalloc

import pytest

from tests.delivery.peers import OK, SILENCE, in_pieces, reset, response, then_close, until
from workly.delivery.failures import timed_out
from workly.delivery.reading import PLAIN_READING, Reading
from workly.delivery.response import BadResponse, ResponseReader
from workly.domain.outcomes import Result

HEAD = b"HTTP/1.1 200 OK\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
HELLO = response(body=b"hello")
NOT_FOLLOWED = " (redirects are not followed)"


def gzipped(body):
    return response("200 OK", "Content-Encoding: gzip", body=gzip.compress(body, mtime=0))


@pytest.mark.parametrize(
    ("status", "error"),
    [
        ("200 OK", None),
        ("204 No Content", None),
        ("299 Anything", None),
        ("101 Switching Protocols", "HTTP 101 Switching Protocols"),
        ("302 Found", "HTTP 302 Found" + NOT_FOLLOWED),
        ("304 Not Modified", "HTTP 304 Not Modified" + NOT_FOLLOWED),
        ("404 Not Found", "HTTP 404 Not Found"),
        ("429 Too Many Requests", "HTTP 429 Too Many Requests"),
        ("599 Custom Words", "HTTP 599 Custom Words"),
        pytest.param("500 INTERNAL SERVER ERROR", "HTTP 500 Internal Server Error", id="Flask's capitals"),
        ("422 UNPROCESSABLE ENTITY", "HTTP 422 Unprocessable Entity"),
        ("422 unprocessable content", "HTTP 422 Unprocessable Content"),
        ("500 OUT OF STOCK", "HTTP 500 OUT OF STOCK"),
        ("600 Beyond", "HTTP 600 Beyond"),
        ("500", "HTTP 500"),
        ("500 ", "HTTP 500"),
        ("500 Fel  på\tservern", "HTTP 500 Fel på servern"),
        ("500 a\x00\x1bb", "HTTP 500 ab"),
        pytest.param("500 " + "x" * 5000, "HTTP 500 " + "x" * 100, id="a long phrase"),
    ],
)
async def test_statuses(client, serve, status, error):
    peer = await serve(response(status))
    assert await client.call(peer.url) == Result("http_error" if error else "success", int(status[:3]), error)


async def test_a_redirect_is_not_followed_and_a_cookie_is_not_kept(client, serve):
    peer = await serve(response("307 Temporary Redirect", "Location: /moved", "Set-Cookie: a=1"), OK)
    assert (await client.call(peer.url)).response_headers == {"Location": "/moved"}
    await client.call(peer.url)
    assert peer.requests == [peer.requests[0]] * 2


async def test_an_upgrade_ends_the_connection(client, serve):
    upgrade = b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x00"
    peer = await serve(upgrade)
    assert (await client.call(peer.url)).error == "HTTP 101 Switching Protocols"
    await until(lambda: not peer.open)


async def test_only_three_headers_are_kept(client, serve):
    headers = (
        "content-TYPE:  text/plain ",
        "Retry-After: 1",
        "Retry-After: 2",
        "Location: /å\0",
        "Server: x",
    )
    peer = await serve(response("503 Busy", *headers))
    kept = (await client.call(peer.url)).response_headers
    assert kept == {"Content-Type": "text/plain", "Retry-After": "1, 2", "Location": "/å"}


# Each is a 200 with the body "hello" and no header worth keeping.
REUSABLE = {
    "a length": HELLO,
    "chunks": CHUNKED + b"2\r\nhe\r\n3;note=1\r\nllo\r\n0\r\n\r\n",
    "trailers": CHUNKED + b"5\r\nhello\r\n0\r\nLocation: /late\r\n\r\n",
    "padded chunk sizes": CHUNKED + b"5  \r\nhello\r\n0\r\n\r\n",
    "gzip": gzipped(b"hello"),
    "100 first": b"HTTP/1.1 100 Continue\r\n\r\n" + HELLO,
    "103 twice first": b"HTTP/1.1 103 Early Hints\r\nLocation: /hint\r\n\r\n" * 2 + HELLO,
    "an unknown interim status first": b"HTTP/1.1 199 Wait\r\n\r\n" + HELLO,
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
    "a folded header": response("200 OK", "X-Folded: a\r\n b", body=b"hello"),
    "a control character in a header": response("200 OK", "X-Odd: a\x01b", body=b"hello"),
    "hundreds of headers": response("200 OK", *["X-Many: 1"] * 300, body=b"hello"),
    "a long header": response("200 OK", "Set-Cookie: " + "x" * 50_000, body=b"hello"),
    "HTTP/1.0 kept alive": b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 5\r\n\r\nhello",
}
# The parser refuses these heads, and curl reads them.
MENDED = {
    "a list of lengths": HEAD + b"Content-Length: 5, 5\r\n\r\nhello",
    "a length twice": response("200 OK", "Content-Length: 5", body=b"hello"),
    "a length with a sign and a fraction": HEAD + b"Content-Length: +5.0\r\n\r\nhello",
    "a bad name before chunks": HEAD + b"X Odd: 1\r\n" + CHUNKED[len(HEAD) :] + b"5\r\nhello\r\n0\r\n\r\n",
    "a stray carriage return": response("200 OK", "X-Odd: a\rb", body=b"hello"),
    "two spaces before the status": response(" 200 OK", body=b"hello"),
    "a tab after the status": response("200\tOK", body=b"hello"),
    "http in lower case": HELLO.replace(b"HTTP", b"http"),
    "a bad head after an interim one": b"HTTP/1.1 100 Continue\r\n\r\n" + response(" 200", body=b"hello"),
    "a bad interim head": b"HTTP/1.1 103 Hints\r\nLocation: /hint\r\nX Odd: 1\r\n\r\n" + HELLO,
}
SINGLE_USE = {
    "connection: close": response("200 OK", "Connection: close", body=b"hello"),
    "HTTP/1.0": b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello",
    "ended by closing": then_close(HEAD + b"\r\nhello"),
    "shorter than its length": then_close(HEAD + b"Content-Length: 50\r\n\r\nhello"),
    "longer than its length": HELLO + b" and more",
    "a second response unasked": HELLO + response("500 Stray"),
    "a broken chunk": CHUNKED + b"5\r\nhello\r\nzz\r\n",
} | MENDED


@pytest.mark.parametrize("framing", REUSABLE | SINGLE_USE)
async def test_framings(client, serve, tls, framing):
    peer = await serve((REUSABLE | SINGLE_USE)[framing], response("201 Created"), tls=tls)
    is_truncated = framing in ("shorter than its length", "a broken chunk")
    assert await client.call(peer.url) == Result("success", 200, None, "hello", is_truncated=is_truncated)
    assert await client.call(peer.url) == Result("success", 201)
    assert peer.accepted == (1 if framing in REUSABLE else 2)


@pytest.mark.parametrize("framing", REUSABLE | MENDED)
def test_it_does_not_matter_where_packets_end(framing):
    data, chance, reader = (REUSABLE | MENDED)[framing], random.Random(framing), ResponseReader()
    for _ in range(30):
        cuts = [0, *sorted(chance.sample(range(1, len(data)), chance.randint(1, 30))), len(data)]
        ready = [reader.feed(data[start:end]) for start, end in itertools.pairwise(cuts)]
        assert ready.index(True) == len(ready) - 1
        assert reader.reusable == (framing in REUSABLE)
        assert reader.take_result() == Result("success", 200, response_body="hello")


async def test_a_fault_in_a_head_hides_no_header_after_it(client, serve):
    peer = await serve(response("503 Busy", "X Odd: 1", "Retry-After: 30.0", "Content-Length: 0, 0"))
    assert await client.call(peer.url) == Result(
        "http_error", 503, "HTTP 503 Busy", None, {"Retry-After": "30.0"}
    )


def test_damaged_responses_give_text_that_can_be_stored():
    chance, samples = random.Random(1), [data for data in REUSABLE.values() if len(data) < 1000]
    samples.append(response("500 Oops", "Location: /somewhere", "Retry-After: 10", body=b"sorry"))
    results = []
    for _ in range(5000):
        data, reader = bytearray(chance.choice(samples)), ResponseReader()
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.choice(b"\0\r\n :1\xff\xed")
        try:
            reader.feed(bytes(data))
        except BadResponse:
            continue
        results.append(reader.take_result())
    results = list(filter(None, results))
    assert len(results) > 1000
    for result in results:
        texts = [result.error, result.response_body, *(result.response_headers or {}).values()]
        assert b"\0" not in "".join(filter(None, texts)).encode()


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(response("200 OK", "Content-Length: 0"), id="a repeated length"),
        pytest.param(response("200 OK", "X Odd: a"), id="a space in a header's name"),
        pytest.param(response("200 OK", "X-Odd : a"), id="a space before a colon"),
        pytest.param(
            HEAD + b"Content-Length: 5\r\n" + CHUNKED[len(HEAD) :] + b"0\r\n\r\n", id="length and chunks"
        ),
        pytest.param(
            HEAD + b"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n", id="chunks and length"
        ),
        pytest.param(response("200 OK", "Content-Encoding: gzip", body=b"not gzip"), id="corrupt gzip"),
        pytest.param(then_close(HEAD + b"all done"), id="no blank line before the body"),
        pytest.param(response("204 No Content", body=b"a body"), id="a 204 with a body"),
    ],
)
async def test_a_sloppy_success_is_still_one(client, serve, reply):
    peer = await serve(reply)
    for _ in range(2):
        assert (await client.call(peer.url)).outcome == "success"


@pytest.mark.parametrize("encode", [lambda body: response(body=body), gzipped], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    ("body", "stored"),
    [
        pytest.param(b"", None, id="empty"),
        pytest.param(b"a\0b\xffc", "ab\ufffdc", id="NUL and invalid UTF-8"),
        pytest.param(b"x" * 60_000, "x" * 4096, id="cut"),
        pytest.param(b"x" * 4095 + "å".encode(), "x" * 4095 + "\ufffd", id="cut inside a character"),
    ],
)
async def test_the_stored_body(client, serve, encode, body, stored):
    peer = await serve(encode(body))
    for _ in range(2):
        assert (await client.call(peer.url)).response_body == stored
    assert peer.accepted == 1


async def test_gzip_that_expands_to_a_gigabyte_takes_no_memory(client, serve):
    members = gzip.compress(b"x" * (16 << 20)) * 64
    peer = await serve(response("200 OK", "Content-Encoding: gzip", body=members))
    tracemalloc.start()
    try:
        result = await client.call(peer.url)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result == Result("success", 200, response_body="x" * 4096, is_truncated=True)
    assert peak < 4 << 20


async def test_an_endless_body_is_cut_off_without_waiting_for_the_timeout(client, serve, tls):
    peer = await serve(in_pieces(itertools.chain([HEAD + b"\r\n"], itertools.repeat(b"x" * 16384))), tls=tls)
    result = await client.call(peer.url, timeout_ms=1_800_000)
    assert result == Result("success", 200, response_body="x" * 4096, is_truncated=True)
    await until(lambda: not peer.open)


@pytest.mark.parametrize(("status", "outcome"), [(b"200 OK", "success"), (b"500 Oops", "http_error")])
async def test_the_status_decides_when_a_body_drips_for_ever(client, serve, status, outcome):
    drip = in_pieces(itertools.chain([b"HTTP/1.1 %b\r\n\r\nx" % status], itertools.repeat(b"x")), pause=0.05)
    peer = await serve(drip)
    result = await client.call(peer.url, timeout_ms=700)
    assert (result.outcome, set(result.response_body)) == (outcome, {"x"})
    await until(lambda: not peer.open)


CLOSED = "connection closed before a response"
NOT_HTTP = "the response is not valid HTTP"
TOO_LONG = "the response's headers exceed 64 KiB"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        pytest.param(then_close(), CLOSED, id="closed"),
        pytest.param(reset, CLOSED, id="reset"),
        pytest.param(then_close(HEAD + b"Content-"), CLOSED, id="half a head"),
        pytest.param(then_close(b"HTTP/1.1 103 Early Hints\r\n\r\n"), CLOSED, id="only an interim response"),
        pytest.param(b"SSH-2.0-OpenSSH\r\n", NOT_HTTP, id="another protocol"),
        pytest.param(b"HTTP/1.1 2000 OK\r\n\r\n", NOT_HTTP, id="a long status"),
        pytest.param(HEAD + b"Content-Length: -1\r\n\r\n", NOT_HTTP, id="a bad length"),
        pytest.param(response("200 OK", "X-Long: " + "x" * 70_000), TOO_LONG, id="a huge header"),
        pytest.param(b"HTTP/1.1 102 Processing\r\n\r\n" * 5000, TOO_LONG, id="endless interim responses"),
    ],
)
async def test_answers_with_no_status(client, serve, tls, reply, cause):
    peer = await serve(reply, tls=tls)
    result = await client.call(f"{peer.url_as('ann:secret@127.0.0.1')}/path?token=1")
    assert result == Result("network_error", error=f"{cause} ({peer.endpoint})")
    await until(lambda: not peer.open)


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(SILENCE, id="silence"),
        pytest.param(b"HTTP/1.1 100 Continue\r\n\r\n", id="only an interim response"),
        pytest.param(
            in_pieces(itertools.repeat(b"HTTP/1.1 102 Processing\r\n\r\n"), 0.02), id="interim drip"
        ),
        pytest.param(HEAD, id="half a head"),
    ],
)
async def test_no_head_in_time(client, serve, reply):
    peer = await serve(reply)
    assert await client.call(peer.url, timeout_ms=150) == Result("timeout", error="no response within 150ms")
    await until(lambda: not peer.open)


@pytest.mark.parametrize(
    ("ms", "text"),
    [
        (1000, "1s"),
        (1500, "1.5s"),
        (59_999, "59.999s"),
        (60_000, "1m0s"),
        (90_000, "1m30s"),
        (1_800_000, "30m0s"),
    ],
)
def test_timeouts_are_spelled_as_go_spells_them(ms, text):
    assert timed_out(ms).error == f"no response within {text}"


async def test_an_endpoint_that_succeeds_first_and_reads_afterwards_gets_the_whole_body(client, serve, tls):
    async def answer_then_read(reader, writer):
        writer.write(response("202 Accepted"))
        received.append(len(await reader.readexactly(size)))

    size, received = 32 << 20, []
    peer = await serve(answer_then_read, tls=tls, reads_bodies=False)
    assert (await client.call(peer.url, body=bytes(size))).status == 202
    await until(lambda: received or not peer.open)
    assert received == [size]


@pytest.mark.parametrize("reading", [PLAIN_READING, Reading(result_bytes=100_000)])
async def test_an_endpoint_that_streams_its_success_as_it_reads_gets_the_whole_body(
    client, serve, tls, reading
):
    async def echo(reader, writer):
        writer.write(CHUNKED)
        for _ in range(pieces):
            received.append(await reader.readexactly(0x10000))
            writer.write(b"10000\r\n%b\r\n" % received[-1])
            await writer.drain()
        writer.write(b"0\r\n\r\n")

    pieces, received = 64, []
    peer = await serve(echo, tls=tls, reads_bodies=False)
    results = asyncio.Queue()
    client.send("POST", peer.url, "", b"x" * 0x10000 * pieces, 60_000, results.put_nowait).reading = reading
    result = await results.get()
    assert (result.outcome, result.is_truncated, len(received)) == ("success", True, pieces)


async def test_a_gzip_of_several_members_does_not_pass_for_whole(client, serve):
    body = gzip.compress(b"first,") + gzip.compress(b"second")
    result = await client.call((await serve(response("200 OK", "Content-Encoding: gzip", body=body))).url)
    assert (result.response_body, result.is_truncated) == ("first,", True)


async def test_a_success_without_end_is_cut_though_the_request_was_large(client, serve):
    async def go_on_for_ever(reader, writer):
        writer.write(HEAD + b"\r\n")
        while True:
            writer.write(bytes(0x10000))
            await writer.drain()

    result = await client.call((await serve(go_on_for_ever)).url, body=bytes(100_000), timeout_ms=3_600_000)
    assert (result.outcome, result.is_truncated) == ("success", True)


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_a_success_counts_though_the_endpoint_never_reads_the_body(client, serve, tls, hangs_up):
    async def answer_unread(reader, writer):
        writer.transport.pause_reading()
        writer.write(response(body=b"done"))
        await until(lambda: any(one.carrier._answer for one in client._deadlines.unfinished()))
        writer.transport.abort() if hangs_up else client.run_out_of_time()
        await asyncio.Event().wait()

    peer = await serve(answer_unread, tls=tls, reads_bodies=False)
    result = await client.call(peer.url, body=bytes(32 << 20), timeout_ms=3_600_000)
    assert (result.outcome, result.response_body) == ("success", "done")


async def test_a_refusal_that_comes_before_the_body_is_sent(client, serve, tls):
    async def refuse_unread(reader, writer):
        writer.transport.pause_reading()
        writer.write(response("413 Too Large"))
        await until(lambda: len(peer.requests) > 1)
        writer.close()  # Or the unread body would pass for another request.

    peer = await serve(refuse_unread, OK, tls=tls, reads_bodies=False)
    assert (await client.call(peer.url, body=bytes(32 << 20))).error == "HTTP 413 Too Large"
    assert (await client.call(peer.url)).outcome == "success"
    assert peer.accepted == 2
