import asyncio
import ssl
from datetime import UTC, datetime

import pytest
import trustme

from tests.delivery.peers import until
from workly.delivery.tls import own_context
from workly.domain.errors import StartupError
from workly.domain.outcomes import Result


async def test_a_private_authority_is_trusted_only_when_named(make_client, serve, certified, monkeypatch):
    peer = await serve(tls=certified("127.0.0.1"))
    assert (await make_client().call(peer.url)).outcome == "success"
    monkeypatch.delenv("SSL_CERT_FILE")
    error = f"TLS certificate refused: unable to get local issuer certificate ({peer.endpoint})"
    assert await make_client().call(peer.url) == Result("network_error", error=error)
    assert len(peer.requests) == 1


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("other.test", {}, "Hostname mismatch, certificate is not valid for 'localhost'"),
        ("localhost", {"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "certificate has expired"),
        ("localhost", {"issuer": trustme.CA()}, "unable to get local issuer certificate"),
    ],
)
async def test_a_bad_certificate_gets_no_request(client, serve, certified, name, options, cause):
    peer = await serve(tls=certified(name, **options))
    result = await client.call(peer.url_as("localhost"))
    assert result.error == f"TLS certificate refused: {cause} (localhost:{peer.port})"
    assert peer.requests == []


@pytest.mark.parametrize(
    ("key", "cipher", "outcome"),
    [
        ("RSA", "ECDHE-RSA-AES128-SHA", "success"),
        ("ECDSA", "ECDHE-ECDSA-AES256-SHA", "success"),
        ("ECDSA", "ECDHE-ECDSA-AES128-GCM-SHA256", "success"),
        pytest.param("ECDSA", "ECDHE-ECDSA-NULL-SHA:@SECLEVEL=0", "network_error", id="no encryption"),
    ],
)
async def test_a_tls_1_2_endpoint_with_one_cipher(client, serve, certified, key, cipher, outcome):
    context = certified("127.0.0.1", key_type=trustme.KeyType[key])
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(cipher)
    assert (await client.call((await serve(tls=context)).url)).outcome == outcome


@pytest.mark.parametrize("host", ["shop.test", "shop.test."])
async def test_the_handshake_names_the_host_and_the_protocol(client, serve, certified, names, host):
    names[host], context, asked_for = ["127.0.0.1"], certified("shop.test"), []
    context.sni_callback = lambda _, name, __: asked_for.append(name)
    context.set_alpn_protocols(["h2", "http/1.1"])
    peer = await serve(tls=context)
    assert (await client.call(peer.url_as(host))).outcome == "success"
    [writer] = peer.open
    assert (asked_for, writer.get_extra_info("ssl_object").selected_alpn_protocol()) == (
        ["shop.test"],
        "http/1.1",
    )


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "TLS failed: "),
        (b"", "connection closed before a response"),
        (None, "no response within 500ms"),
    ],
)
async def test_a_port_that_does_not_speak_tls(client, answer, error):
    ended = []

    async def greet(reader, writer):
        await reader.read(4096)
        await reader.read() if answer is None else writer.write(answer)
        writer.close()
        ended.append(True)

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        assert (await client.call(url, timeout_ms=500 if answer is None else 8000)).error.startswith(error)
        await until(lambda: ended)


@pytest.mark.parametrize("content", [None, "", "not a certificate"])
async def test_a_bad_certificate_file_stops_the_start(make_client, tmp_path, content):
    path = tmp_path / "ca.pem"
    if content is not None:
        path.write_text(content)
    with pytest.raises(StartupError, match=r"^SSL_CERT_FILE: .*ca\.pem is not a readable file of PEM"):
        make_client(SSL_CERT_FILE=str(path))


def test_the_authorities_are_read_once_for_all_clients(monkeypatch):
    """So the children of `serve` share their parent's copy."""
    context = own_context()
    assert own_context() is context
    monkeypatch.delenv("SSL_CERT_FILE")
    assert own_context() is not context
