"""Redis as it is deployed beyond one plain server. `run` is the fixture of that name."""

from pathlib import Path
from typing import NamedTuple

import trustme

from tests.harness.ports import free_port
from tests.harness.process import START_TIMEOUT
from tests.harness.redis import Redis
from tests.harness.timing import eventually

_CLUSTER_SLOTS = 16384


class TlsRedis(NamedTuple):
    port: int
    authority: Path
    certificate: Path  # With its key. The server presents it, and demands it of clients.


def start_tls_redis(run, folder, config=""):
    authority = trustme.CA()
    tls = TlsRedis(free_port(), folder / "authority.pem", folder / "certificate.pem")
    authority.cert_pem.write_to_path(tls.authority)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tls.certificate)
    files = ["--tls-cert-file", tls.certificate, "--tls-key-file", tls.certificate]
    run(Redis("--tls-port", tls.port, "--tls-ca-cert-file", tls.authority, *files, config=config))
    return tls


def start_cluster(run, size):
    """Masters that share the slots evenly."""
    buses = [free_port() for _ in range(size)]
    nodes = [run(Redis(config=f"cluster-enabled yes\ncluster-port {bus}")) for bus in buses]
    for number, (node, bus) in enumerate(zip(nodes, buses, strict=True)):
        first, after = (_CLUSTER_SLOTS * share // size for share in (number, number + 1))
        node.call("CLUSTER", "ADDSLOTSRANGE", first, after - 1)
        for earlier in nodes[:number]:
            earlier.call("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
    wait_for_cluster(nodes)
    return nodes


def wait_for_cluster(nodes):
    eventually(
        lambda: all("cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes),
        timeout=START_TIMEOUT,
    )


def start_sentinel(run):
    """Return a Sentinel and its master `main`, once a replica is ready to take that master's place."""
    master = run(Redis("--repl-diskless-sync-delay", 0))
    run(Redis("--replicaof", "127.0.0.1", master.port))
    eventually(lambda: master.call("INFO").get("slave0", {}).get("state") == "online", timeout=START_TIMEOUT)
    settings = [f"monitor main 127.0.0.1 {master.port} 1", "down-after-milliseconds main 2000"]
    sentinel = run(Redis("--sentinel", config="\n".join(f"sentinel {line}" for line in settings)))
    eventually(lambda: sentinel.call("INFO")["master0"]["slaves"], timeout=START_TIMEOUT)
    return sentinel, master
