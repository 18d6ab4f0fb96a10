"""Each form of WORKLY_REDIS_URL, against a server of that kind."""

import asyncio
import contextlib
import signal
import ssl

import pytest

from tests.broker.rig import EPOCH, Rig, ids, make_queue
from tests.broker.test_signals import listening
from tests.faults.relay import Relay
from tests.harness import Redis, eventually, free_port
from tests.harness.programs import OLD_REDIS
from tests.harness.redis_layouts import (
    authority_without_key_usage,
    start_tls_redis,
)
from workly.broker import connection
from workly.broker.broker import Broker
from workly.broker.connection import connect, redis_address
from workly.broker.errors import AccessDenied
from workly.domain.clock import Clock
from workly.domain.errors import NoAnswer, Outage, Refused, StartupError


@pytest.fixture
async def broker_at():
    async with contextlib.AsyncExitStack() as stack:

        def make(url, installation="install"):
            client = connect(redis_address(url))
            stack.push_async_callback(client.aclose)
            return Broker(client, installation, EPOCH)

        yield make


def status(broker):
    return broker.status(Clock(), embedded=False)


async def assert_works(broker):
    rig, queue = Rig(broker, None), make_queue()
    await broker.begin_epoch(0)
    await broker.open_epoch()
    assert (await status(broker)).has_epoch
    async with listening(broker) as woken:
        entries = await rig.add(queue, lanes=["a", "b"])
        assert await woken()
    assert ids(await rig.drain()) == [entry.id for entry in entries]
    await broker.sweep(0)
    await broker.end_epoch()
    assert not (await status(broker)).has_epoch


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("redis://cache", [("cache", 6379)]),
        ("REDISS://:p%40ss@[::1]:7000/2", [("::1", 7000)]),
        ("redis+sentinel://a,b:1/main", [("a", 26379), ("b", 1)]),
        ("rediss+cluster://a,b:1", [("a", 6379), ("b", 1)]),
    ],
)
def test_hosts_and_default_ports(url, hosts):
    assert redis_address(url).hosts == hosts


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("localhost:6379", "must begin with redis://"),
        ("redis://", "names no host"),
        ("redis://:secret@localhost:port", "Check the port"),
        ("redis://:sec/ret@localhost", "percent-encode"),
        ("redis://:secret@localhost/one", "must be a number"),
        ("redis://localhost:1,localhost:2", "several hosts"),
        ("redis+sentinel://:secret@localhost", "MASTER"),
        ("redis+cluster://localhost/1", "only database 0"),
        ("redis://localhost?password=secret", "unknown option 'password'"),
        ("redis://localhost?ssl_ca_certs=ca.pem", "ssl_ca_certs needs rediss://"),
        ("rediss://localhost?ssl_cert_reqs=never", "ssl_cert_reqs must be"),
        ("rediss://localhost?ssl_check_hostname=no", "ssl_check_hostname must be"),
        ("rediss://localhost?ssl_ca_certs=missing.pem", "ssl_ca_certs: there is no file"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause_and_without_its_password(url, cause):
    with pytest.raises(StartupError, match=f"^WORKLY_REDIS_URL: .*{cause}") as refusal:
        connect(redis_address(url))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("ending", ["/3", "?db=3"])
async def test_the_database_number(broker_at, redis_server, ending):
    await assert_works(broker_at(f"redis://127.0.0.1:{redis_server.port}{ending}"))
    assert list(redis_server.call("INFO", "keyspace")) == ["db3"]


async def test_passwords_and_users(broker_at, run):
    users = "user app on >pw ~workly:* &workly:* +@all\nuser weak on >pw ~* &* +@all -info"
    server = run(Redis("--requirepass", "p@ss/word", config=users))
    place = f"127.0.0.1:{server.port}"
    await assert_works(broker_at(f"redis://:p%40ss%2Fword@{place}"))
    await assert_works(broker_at(f"redis://app:pw@{place}"))
    for login in "", ":wrong@", "app:wrong@", "weak:pw@":
        with pytest.raises(AccessDenied):
            await status(broker_at(f"redis://{login}{place}"))


async def test_tls(broker_at, run, tmp_path):
    tls = start_tls_redis(run, tmp_path)
    url = f"rediss://127.0.0.1:{tls.port}?ssl_certfile={tls.certificate}"
    await assert_works(broker_at(f"{url}&ssl_ca_certs={tls.authority}"))
    await status(broker_at(f"{url}&ssl_cert_reqs=none"))
    with pytest.raises(Outage, match="certificate verify failed"):
        await status(broker_at(url))


async def test_an_authority_that_python_3_13_refuses_and_a_node_that_is_reached_by_ip(
    broker_at, run, tmp_path, monkeypatch
):
    def as_on_python_3_13(create=ssl.create_default_context):
        context = create()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_on_python_3_13)
    tls = start_tls_redis(run, tmp_path, authority=authority_without_key_usage(), name="cache.example.test")
    url = f"rediss://127.0.0.1:{tls.port}?ssl_certfile={tls.certificate}"

    await assert_works(broker_at(f"{url}&ssl_ca_certs={tls.authority}&ssl_check_hostname=false"))
    with pytest.raises(Outage, match="IP address mismatch"):
        await status(broker_at(f"{url}&ssl_ca_certs={tls.authority}"))
    with pytest.raises(Outage, match="certificate verify failed"):
        await status(broker_at(f"{url}&ssl_check_hostname=false"))


async def test_sentinel_follows_the_master(broker_at, run):
    first, second = (run(Redis("--requirepass", "pw")) for _ in range(2))
    sentinel = run(Redis("--sentinel", config="requirepass own"))
    admin = Broker(connect(redis_address(f"redis://:own@127.0.0.1:{sentinel.port}")), "")
    await admin.call("SENTINEL", "MONITOR", "main", "127.0.0.1", first.port, 1)
    await admin.call("SENTINEL", "SET", "main", "auth-pass", "pw")
    places = f"127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}"
    broker = broker_at(f"redis+sentinel://:pw@{places}/main/2?sentinel_password=own")
    await assert_works(broker)
    for wrong in f":no@{places}/main?sentinel_password=own", f":pw@{places}/main?sentinel_password=no":
        with pytest.raises(AccessDenied):
            await status(broker_at(f"redis+sentinel://{wrong}"))

    run_id = (await status(broker)).run_id
    first.kill()
    with pytest.raises(Outage):
        await status(broker)
    await admin.call("SENTINEL", "REMOVE", "main")
    await admin.call("SENTINEL", "MONITOR", "main", "127.0.0.1", second.port, 1)
    await admin.client.aclose()
    assert (await status(broker)).run_id != run_id
    await assert_works(broker)


async def test_after_hanging_up_a_script_goes_to_where_the_name_leads_now(broker_at, run):
    first, second = run(Redis()), run(Redis())
    name = run(Relay(first.port))
    broker = broker_at(f"redis://127.0.0.1:{name.port}")
    for _ in range(2):  # The first only loads the script.
        assert (await status(broker)).run_id == first.call("INFO")["run_id"]
    name.move_to(second.port)
    await broker.hang_up()
    assert (await status(broker)).run_id == second.call("INFO")["run_id"]


async def test_many_calls_at_once_wait_for_a_connection(broker):
    assert await asyncio.gather(*(broker.reap(1) for _ in range(150))) == [[]] * 150


async def test_each_script_gets_its_own_reply_beside_errors_and_cancelled_calls(broker_at, redis_server):
    broker = broker_at(redis_server.url)
    echo = await broker.call("SCRIPT", "LOAD", "return ARGV[1]")
    await broker.call("EVALSHA", echo, 0, "the connection is open now")
    words = ["é" * 100_000, "cancelled", "unknown script", "last"]
    calls = [
        asyncio.create_task(broker.call("EVALSHA", "0" * 40 if "script" in word else echo, 0, word))
        for word in words
    ]
    await asyncio.sleep(0)
    calls[1].cancel()
    first, cancelled, refused, last = await asyncio.gather(*calls, return_exceptions=True)
    assert (first, type(cancelled), type(refused), last) == (
        words[0],
        asyncio.CancelledError,
        Refused,
        "last",
    )


@pytest.mark.parametrize(("fault", "error"), [(signal.SIGSTOP, NoAnswer), (signal.SIGKILL, Outage)])
async def test_scripts_that_share_a_connection_fail_together_and_none_gets_a_late_reply(
    broker_at, redis_server, monkeypatch, fault, error
):
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 0.5)
    broker, source = broker_at(redis_server.url), "return ARGV[1]"
    echo = await broker.call("SCRIPT", "LOAD", source)
    await broker.call("EVALSHA", echo, 0, "the connection is open now")
    redis_server.signal(signal.SIGSTOP)
    calls = [asyncio.create_task(broker.call("EVALSHA", echo, 0, "late")) for _ in range(3)]
    await asyncio.sleep(0)
    redis_server.signal(fault)
    assert [type(one) for one in await asyncio.gather(*calls, return_exceptions=True)] == [error] * 3
    if fault == signal.SIGKILL:
        redis_server.kill()
        redis_server.start()
    redis_server.signal(signal.SIGCONT)
    redis_server.call("SCRIPT", "LOAD", source)
    assert await broker.call("EVALSHA", echo, 0, "fresh") == "fresh"


async def test_a_restart_is_an_outage_and_then_a_new_run_id(broker_at, redis_server):
    broker = broker_at(redis_server.url)
    before = await status(broker)
    redis_server.kill()
    with pytest.raises(Outage) as outage:
        await status(broker)
    assert not isinstance(outage.value, AccessDenied)
    redis_server.start()
    redis_server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    after = await status(broker)
    assert (after.run_id != before.run_id, after.eviction_policy) == (True, "allkeys-lru")


async def test_a_call_that_timed_out_is_not_sent_again(broker_at, redis_server, monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 0.5)
    broker = broker_at(redis_server.url)
    await broker.call("SET", "calls", 0)
    redis_server.signal(signal.SIGSTOP)
    with pytest.raises(NoAnswer, match="Timeout"):
        await broker.call("INCR", "calls")
    redis_server.signal(signal.SIGCONT)
    assert eventually(lambda: int(redis_server.call("GET", "calls"))) == 1


@pytest.mark.parametrize("program", ["redis-server", OLD_REDIS])
async def test_a_demoted_master_is_hung_up_on_so_that_its_name_is_looked_up_again(broker_at, run, program):
    redis_server = run(Redis(program=program))
    broker = broker_at(redis_server.url)
    await broker.begin_epoch(0)
    before = await broker.call("CLIENT", "ID")
    redis_server.call("REPLICAOF", "127.0.0.1", free_port())
    with pytest.raises(Refused, match="read only"):
        await broker.reap(1)
    assert await broker.call("CLIENT", "ID") != before
