import asyncio
import ssl
import threading
from pathlib import Path

import pytest
import trustme

from tests.target_delivery.support import Target, TlsEndpoint, numbered_tokens, oauth2, tls_settings
from workly.delivery.tls import TlsContexts, TlsFiles


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def once(api):
    return api.create_queue(max_attempts=1)


def test_a_private_authority_is_trusted_by_its_target_alone(api, target, once, run, authority):
    service = run(TlsEndpoint(authority))
    target(service.url, tls=tls_settings(authority)).deliver(once)

    refused = [
        target(service.url).deliver(once, "failed"),
        target(service.url, tls=tls_settings(trustme.CA())).deliver(once, "failed"),
        api.deliver(once, service.url, "failed"),
    ]

    assert all(task["last_error"].startswith("TLS certificate refused") for task in refused)
    assert service.count() == 1


def test_the_host_name_is_still_checked(target, once, run, authority):
    url = run(TlsEndpoint(authority)).url.replace("127.0.0.1", "localhost")
    assert "mismatch" in target(url, tls=tls_settings(authority)).deliver(once, "failed")["last_error"]


def test_the_certificate_is_shown_when_it_is_asked_for_after_the_handshake(target, once, run, authority):
    service = run(TlsEndpoint(authority, clients_of=authority, asks_late=True))
    target(service.url, tls=tls_settings(authority, "one.test")).deliver(once)
    assert [name for name, _ in service.peers] == ["one.test"]


def test_a_connection_is_reused_only_with_the_same_certificate(target, once, run, authority):
    service = run(TlsEndpoint(authority, clients_of=authority))
    one, other = (
        target(service.url, tls=tls_settings(authority, name)) for name in ("one.test", "other.test")
    )

    one.deliver(once)
    other.deliver(once)
    task = target(service.url, tls=tls_settings(authority)).deliver(once, "failed")
    one.patch(tls=tls_settings(authority, "renewed.test"))
    one.deliver(once)

    assert task["last_outcome"] == "network_error"
    assert [name for name, _ in service.peers] == ["one.test", "other.test", "renewed.test"]


def test_the_token_server_may_have_the_private_authority_or_a_public_one(
    start_server, run, authority, tmp_path
):
    public = trustme.CA()
    public.cert_pem.write_to_path(tmp_path / "system.pem")
    api = start_server("dev", SSL_CERT_FILE=str(tmp_path / "system.pem")).api
    once, tls = api.create_queue(max_attempts=1), tls_settings(authority, "one.test")
    service = run(TlsEndpoint(authority))

    for issuer in (
        TlsEndpoint(authority, numbered_tokens(), clients_of=authority),
        TlsEndpoint(public, numbered_tokens()),
    ):
        Target(api, service.url, tls=tls, auth=oauth2(run(issuer).url)).deliver(once)

    # For the endpoint itself, the target's authority takes the place of the system's.
    task = Target(api, run(TlsEndpoint(public)).url, tls=tls).deliver(once, "failed")
    assert task["last_error"].startswith("TLS certificate refused")


async def test_the_key_is_on_disk_only_encrypted_and_for_a_moment(authority, monkeypatch):
    written, load = {}, ssl.SSLContext.load_cert_chain

    def watched(context, path, **options):
        written[Path(path)] = Path(path).read_text()
        load(context, path, **options)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", watched)
    files, contexts = TlsFiles(**tls_settings(authority, "one.test")), TlsContexts()

    assert await contexts.of(files) is await contexts.of(files)

    [(path, text)] = written.items()
    assert text.count("PRIVATE KEY") == text.count("ENCRYPTED PRIVATE KEY") == 2
    assert not path.exists()
    assert "KEY" not in repr(files)


async def test_a_workspace_with_many_certificates_keeps_no_other_waiting(monkeypatch):
    released = threading.Event()

    def made_slowly(files):
        if files.workspace_id == 1:
            released.wait()
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    monkeypatch.setattr("workly.delivery.tls._context_with", made_slowly)
    contexts = TlsContexts()
    many = asyncio.gather(*(contexts.of(TlsFiles(cert=str(n), workspace_id=1)) for n in range(100)))
    other = asyncio.create_task(contexts.of(TlsFiles(cert="0", workspace_id=2)))
    try:
        await asyncio.wait_for(other, 20)
        assert not many.done()
    finally:
        released.set()
    assert len(set(await many)) == 100
