"""The request as it goes on the wire."""

import json
import random

import pytest

from workly._version import __version__
from workly.delivery.headers import as_dict, stored_lines
from workly.delivery.urls import parse_url

OWN_HEADERS = {"User-Agent": f"Workly/{__version__}", "Accept-Encoding": "gzip"}


async def test_nothing_is_added_but_host_and_length(client, serve):
    peer = await serve()
    await client.call(f"{peer.url}/hook", headers="X-One: 1\r\n", body=b"{}")
    [request] = peer.requests
    assert (
        request.head
        == f"POST /hook HTTP/1.1\r\nHost: {peer.endpoint}\r\nX-One: 1\r\nContent-Length: 2\r\n\r\n"
    )


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("", "/"),
        ("?a=1", "/?a=1"),
        ("/a?", "/a?"),
        ("/a#part?x", "/a"),
        ("/a b", "/a%20b"),
        ("/a/../%7E//b/.?x=%2F&y=[1]+{|}", "/a/../%7E//b/.?x=%2F&y=[1]+{|}"),
        ("/å?q=å ö", "/%C3%A5?q=%C3%A5%20%C3%B6"),
        ("/a\r\nX: 1?b\r\nY: 2", "/a%0D%0AX:%201?b%0D%0AY:%202"),
        ("/mail@example.com", "/mail@example.com"),
    ],
)
async def test_path_and_query(client, serve, given, sent):
    peer = await serve()
    await client.call(peer.url + given)
    assert peer.requests[0].line == f"POST {sent} HTTP/1.1"


@pytest.mark.parametrize(
    ("method", "body", "length"),
    [
        ("POST", b"", "0"),
        ("PUT", b"", "0"),
        ("PATCH", b"", "0"),
        ("GET", b"", None),
        ("DELETE", b"", None),
        ("GET", b"abc", "3"),
        ("DELETE", b"abc", "3"),
    ],
)
async def test_content_length(client, serve, method, body, length):
    peer = await serve()
    await client.call(peer.url, method, body=body)
    [request] = peer.requests
    assert (request.line, request.body) == (f"{method} / HTTP/1.1", body)
    assert request.headers.get("Content-Length") == length


async def test_a_large_body_arrives_byte_for_byte(client, serve, tls):
    peer, body = await serve(tls=tls), random.Random(1).randbytes(4 << 20)
    for _ in range(2):
        assert (await client.call(peer.url, body=body)).outcome == "success"
        await client.until_rested()
    assert [request.body == body for request in peer.requests] == [True, True]
    assert peer.accepted == 1


@pytest.mark.parametrize(
    ("userinfo", "headers", "authorization"),
    [
        ("ann:secret", "", "Basic YW5uOnNlY3JldA=="),
        ("token", "", "Basic dG9rZW46"),
        ("a%40b:p@ss%2F", "", "Basic YUBiOnBAc3Mv"),
        ("ann:secret", "Authorization: Bearer mine\r\n", "Bearer mine"),
        ("ann:secret", "X-Authorization: other\r\n", "Basic YW5uOnNlY3JldA=="),
    ],
)
async def test_credentials_in_the_url(client, serve, userinfo, headers, authorization):
    peer = await serve()
    await client.call(f"http://{userinfo}@{peer.endpoint}/", headers=headers)
    sent = peer.requests[0].headers
    assert (sent["Authorization"], sent["Host"]) == (authorization, peer.endpoint)


@pytest.mark.parametrize(
    ("url", "endpoint", "host_header"),
    [
        ("HTTP://Example.COM", "example.com:80", "example.com"),
        ("https://example.com:", "example.com:443", "example.com"),
        ("https://example.com:443", "example.com:443", "example.com:443"),
        ("http://my_service.", "my_service.:80", "my_service."),
        ("http://faß.example", "xn--fa-hia.example:80", "xn--fa-hia.example"),
        ("http://[2001:DB8:0::1]:81", "[2001:db8::1]:81", "[2001:db8::1]:81"),
        ("http://[2001:db8::1%25eth0]", "[2001:db8::1]:80", "[2001:db8::1]"),
    ],
)
def test_hosts(url, endpoint, host_header):
    origin = parse_url(url).origin
    assert (origin.endpoint, origin.host_header) == (endpoint, host_header)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("ftp://ann:secret@a.test/", "the URL must start with http:// or https://"),
        ("http:///path", "the URL's host or port is not valid"),
        ("http://a.test:port/", "the URL's host or port is not valid"),
        ("http://a.test:65536/", "the URL's port must be from 1 to 65535"),
        ("http://a..test/", "the URL's host is not valid"),
        ("http://a%0D%0A.test/", "the URL's host is not valid"),
        ("http://[a.test]/", "the URL's host is not valid"),
        ("http://a.test/\ud83d", "its URL or headers are not valid Unicode"),
    ],
    ids=ascii,
)
async def test_a_url_that_cannot_be_requested_is_a_result(client, url, cause):
    result = await client.call(url)
    assert (result.outcome, result.error) == ("network_error", f"the request cannot be sent: {cause}")


@pytest.mark.parametrize(
    ("stored", "traceparent", "expected"),
    [
        ({}, None, {}),
        ({"x-my-HEADER": " \tpadded "}, None, {"X-My-Header": "padded"}),
        ({"X-Empty": "", "X-Text": "å: 🙂"}, None, {"X-Empty": "", "X-Text": "å: 🙂"}),
        ({"accept-encoding": "identity"}, None, {"Accept-Encoding": "identity"}),
        ({"x-twice": "1", "X-TWICE": "2"}, None, {"X-Twice": "2"}),
        ({"X-Long": "x" * 5000}, None, {"X-Long": "x" * 5000}),
        ({"traceparent": "stored"}, None, {"Traceparent": "stored"}),
        ({"traceparent": "stored"}, "from the call", {"Traceparent": "from the call"}),
        ({}, "two\r\nLines: 1", {}),
    ],
)
async def test_stored_headers(client, serve, stored, traceparent, expected):
    peer, lines = await serve(), stored_lines(json.dumps(stored), traceparent)
    await client.call(peer.url, "GET", lines)
    assert as_dict(lines) == OWN_HEADERS | expected
    assert peer.requests[0].headers == {"Host": peer.endpoint} | OWN_HEADERS | expected
