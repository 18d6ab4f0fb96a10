"""Redis Cluster spreads the queues over its masters, and trouble with one stops only its own queues."""

import signal
from collections import defaultdict

import pytest

from tests.faults.conftest import at_production_timings
from tests.faults.footprint import work_keys
from tests.faults.ledger import AFTER_A_CRASH, AFTER_REDIS_IS_LOST, LONGEST_TIMEOUT, QUICK_RETRY, outcomes
from tests.harness import Reply, eventually
from tests.harness.redis_layouts import (
    QUICK_FAILOVER,
    add_replica,
    cluster_url,
    documented_acl,
    move_slot,
    start_cluster,
    wait_for_cluster,
)
from tests.harness.released import FORMAT_1, unpack_release
from workly.broker.cluster import SHARDS

pytestmark = pytest.mark.slow
SLOTS = 2  # Of each queue.


def markers(node):
    return {key for key in node.call("KEYS", "*") if key.count(":") == 2}


class Spread:
    """A queue on each shard of a cluster of three."""

    def __init__(self, server, nodes, ledger):
        self.server, self.api, self.nodes, self.ledger = server, server.api, nodes, ledger
        settings = {"max_concurrency": SLOTS, **QUICK_RETRY, **LONGEST_TIMEOUT}
        self.queues = [self.api.create_queue(**settings) for _ in range(SHARDS)]
        # A task for tomorrow shows which node has its queue.
        far = [ledger.enqueue(self.api, name, lane=name, delay_seconds=86_400)[0] for name in self.queues]
        self.on = eventually(self._find_queues, lambda on: sum(map(len, on.values())) == SHARDS)
        ledger.cancel(self.api, far)

    def _find_queues(self):
        on = defaultdict(list)
        for node in self.nodes:
            for key in node.call("KEYS", "*:delayed"):
                on[node] += [entry.split()[2] for entry in node.call("ZRANGE", key, 0, -1)]
        return on

    def but_on(self, node):
        return [queue for queue in self.queues if queue not in self.on[node]]

    def enqueue(self, queues, count=3, **script):
        return [id for queue in queues for id in self.ledger.enqueue(self.api, queue, count, **script)]

    def deliver(self, queues):
        """Tasks that fail once, so that these queues must be offered to, claimed from and recorded."""
        self.ledger.wait_for(self.enqueue(queues, replies=[503]), attempt=2)

    def audit(self):
        assert not self.ledger.refusals
        assert not self.ledger.audit(self.api)
        assert max(self.ledger.most_at_once(queue) for queue in self.queues) == SLOTS
        assert not [record for record in self.server.log_records() if record["level"] == "ERROR"]


@pytest.fixture
def nodes(run):
    return start_cluster(run, 3, f"{QUICK_FAILOVER}\nuser workly {documented_acl()} +cluster|slots")


@pytest.fixture
def spread(start_server, nodes, ledger):
    server = start_server(
        "serve", WORKLY_REDIS_URL=cluster_url(nodes, "workly:PASSWORD@"), WORKLY_DISPATCHER_PROCESSES=1
    )
    return Spread(server, nodes, ledger)


def fill_slots(spread, node):
    """Return tasks that take every slot of that node's queues, and others that wait for those slots."""
    held = spread.enqueue(spread.on[node], SLOTS, held=1)
    spread.ledger.wait_for(held)
    return held, spread.enqueue(spread.on[node])


def assert_slots_are_still_full(spread, held, waiting):
    """A new queue on each shard shows when claims have resumed."""
    spread.ledger.wait_for(spread.enqueue([spread.api.create_queue() for _ in range(SHARDS)], 1))
    assert not spread.ledger.arrived(waiting)
    spread.ledger.release(held)
    spread.ledger.wait_for(waiting)


def test_every_master_has_its_share_and_nothing_is_left(spread, nodes, ledger):
    assert all(4 <= len(spread.on[node]) <= 7 for node in nodes), spread.on
    spread.enqueue(spread.queues, 20, takes=0.02)
    spread.deliver(spread.queues)
    spread.audit()
    for node in nodes:
        idle = {key + ending for key in markers(node) for ending in ("", ":queues")}
        eventually(lambda: set(node.call("KEYS", "*")), idle.__eq__)  # noqa: B023
    assert b"\nworkly_rebuilds_total 1\n" in spread.api.get("/metrics").body
    warnings = [record for record in spread.server.log_records() if record["level"] == "WARN"]
    assert [record for record in warnings if "WORKLY_API_KEY" not in record["message"]] == []


@pytest.mark.parametrize("fault", ["frozen", "killed", "wiped"])
def test_a_node_in_trouble_stops_only_its_own_queues(spread, nodes, ledger, fault):
    victim, bystander, _ = nodes
    (held, waiting), epochs = fill_slots(spread, victim), markers(bystander)
    with ledger.load(spread.server):
        if fault == "wiped":
            victim.call("FLUSHALL")
        else:
            victim.signal(signal.SIGSTOP) if fault == "frozen" else victim.kill()
            waiting += spread.enqueue(spread.on[victim])
            spread.deliver(spread.but_on(victim))
            eventually(lambda: f"the queues on 127.0.0.1:{victim.port}" in spread.server.log())
            eventually(lambda: b"workly_broker_up 0" in spread.api.get("/metrics").body)
            spread.api.get("/readyz").expect(200)
            spread.deliver(spread.but_on(victim))
            victim.signal(signal.SIGCONT) if fault == "frozen" else victim.start()
            wait_for_cluster(nodes)
        assert_slots_are_still_full(spread, held, waiting)
    assert markers(bystander) == epochs, "another node's shards were rebuilt"
    spread.audit()


def test_a_node_that_has_forgotten_its_cluster_disturbs_no_other(spread, nodes):
    victim, *others = nodes
    victim.call_together(["FLUSHALL"], ["CLUSTER", "RESET", "HARD"])  # A node with any key refuses the reset.
    eventually(lambda: f"the queues on 127.0.0.1:{victim.port}" in spread.server.log())
    spread.enqueue(spread.but_on(victim), takes=0.1)  # Slow enough to fill their slots.
    for _ in range(10):
        spread.deliver(spread.but_on(victim))
    assert not [node for node in others if f"the queues on 127.0.0.1:{node.port}" in spread.server.log()]
    spread.audit()


@pytest.mark.parametrize("is_planned", [False, True])
def test_a_replica_takes_over(spread, nodes, run, ledger, is_planned):
    victim, bystander, _ = nodes
    replica = add_replica(run, nodes, victim)
    (held, waiting), epochs = fill_slots(spread, victim), markers(bystander)
    with ledger.load(spread.server):
        replica.call("CLUSTER", "FAILOVER") if is_planned else victim.kill()
        spread.deliver(spread.but_on(victim))
        eventually(lambda: replica.call("INFO")["role"] == "master", timeout=AFTER_A_CRASH)
        assert_slots_are_still_full(spread, held, waiting)
    assert markers(bystander) == epochs
    spread.audit()


def test_shards_move_to_another_master_a_key_at_a_time(spread, nodes, ledger):
    source, target, _ = nodes
    held, waiting = fill_slots(spread, source)

    def between_keys():
        waiting.extend(spread.enqueue(spread.on[source], 1))
        ledger.wait_for(spread.enqueue(spread.on[target][:1], 1))

    with ledger.load(spread.server):
        for slot in {source.call("CLUSTER", "KEYSLOT", marker) for marker in markers(source)}:
            move_slot(slot, source, target, nodes, between_keys)
        assert_slots_are_still_full(spread, held, waiting)
    assert not source.call("DBSIZE")
    spread.audit()


def test_a_node_that_stays_away_leaves_no_pile_in_the_outbox(spread, nodes, ledger, postgres):
    victim, url = nodes[0], spread.server.storage["WORKLY_DATABASE_URL"]
    victim.signal(signal.SIGSTOP)
    waiting = spread.enqueue(spread.on[victim], 5, takes=0.1)
    eventually(lambda: not postgres.sql("SELECT id FROM outbox", url), timeout=AFTER_A_CRASH)
    victim.signal(signal.SIGCONT)
    ledger.wait_for(waiting)
    spread.audit()


def test_a_server_starts_while_a_node_is_down_and_takes_over_from_one_that_died(
    spread, nodes, ledger, start_server
):
    victim, first = nodes[0], spread.server
    interrupted = spread.enqueue(spread.queues, 1, held=1)
    ledger.wait_for(interrupted)
    victim.kill()
    second = start_server("serve", **first.storage)
    first.kill()
    spread.api = second.api
    spread.deliver(spread.but_on(victim))
    victim.start()
    ledger.wait_for(interrupted, attempt=2)
    assert ledger.audit(second.api) == set(interrupted)
    assert {tuple(outcomes(second.api, task_id)) for task_id in interrupted} == {("lost", "success")}


def test_no_more_attempts_are_in_flight_than_the_server_allows(start_server, nodes, ledger):
    options = {"WORKLY_MAX_IN_FLIGHT": 5, "WORKLY_DISPATCHER_PROCESSES": 1}
    spread = Spread(start_server("serve", WORKLY_REDIS_URL=cluster_url(nodes), **options), nodes, ledger)
    spread.enqueue(spread.queues, 8, takes=0.02)
    for _ in range(5):  # Its claims come back after others have filled the room.
        nodes[0].call("CLIENT", "PAUSE", 100)
        ledger.wait_for(spread.enqueue(spread.queues, 1, takes=0.02))
    assert not ledger.audit(spread.api)
    assert ledger.most_at_once(None) <= 5


@pytest.mark.parametrize("first_is_on", ["one server", "the cluster"])
def test_moving_between_one_server_and_a_cluster(start_server, nodes, redis_server, ledger, first_is_on):
    urls = [redis_server.url, cluster_url(nodes)][:: 1 if first_is_on == "one server" else -1]
    first = start_server("serve", WORKLY_REDIS_URL=urls[0])
    second = start_server("serve", **first.storage | {"WORKLY_REDIS_URL": urls[1]})
    with ledger.load(first, second):
        eventually(lambda: "Another server delivers" in second.log())
        ledger.wait_for_flow()
        assert not any(
            node.call("DBSIZE") for node in (nodes if first_is_on == "one server" else [redis_server])
        )
        first.stop()
        ledger.wait_for_flow(AFTER_REDIS_IS_LOST)
    assert not ledger.audit(second.api)


@at_production_timings
def test_upgrading_from_the_release_that_kept_every_key_on_one_node(start_server, nodes, ledger, tmp_path):
    old = start_server(
        "serve", binary=unpack_release(FORMAT_1, tmp_path), WORKLY_REDIS_URL=cluster_url(nodes)
    )
    queue = old.api.create_queue(paused=True)
    waiting = ledger.enqueue(old.api, queue, 10)
    old_keys = eventually(lambda: {key for node in nodes for key in work_keys(node)})
    with ledger.load(old):
        assert sum(bool(node.call("DBSIZE")) for node in nodes) == 1
        new = start_server("serve", **old.storage)
    with ledger.load(new):  # The old server is still running, and must not keep the epoch.
        new.api.resume(queue)
        ledger.wait_for(waiting)
        old.kill()
        ledger.wait_for_flow()
    ledger.audit(new.api)
    assert all(markers(node) for node in nodes)
    assert not old_keys & {key for node in nodes for key in node.call("KEYS", "*")}


def test_workspaces_share_the_slots_and_keep_their_rates_over_all_shards(start_server, nodes, endpoint, hook):
    settings = {"WORKLY_MAX_IN_FLIGHT": 40, "WORKLY_DISPATCHER_PROCESSES": 1}
    api, hung = (
        start_server("serve", WORKLY_REDIS_URL=cluster_url(nodes), **settings).api,
        endpoint(Reply(held=True)),
    )
    api.put("/v1/workspaces/flooder", {}).expect(201)
    api.put("/v1/workspaces/light", {"max_enqueues_per_second": 0.001}).expect(201)

    def enqueue(workspace, queue, url):
        task = {"url": url, "timeout_seconds": 600}
        return api.post(f"/v1/queues/{queue}/tasks", task, {"Workly-Workspace": workspace}).status

    assert {enqueue("flooder", f"q{number}", hung.url) for number in range(3 * SHARDS)} == {201}
    hung.wait(38)
    assert [enqueue("light", "q", hook.url) for _ in range(2)] == [201, 429]
    hook.wait()
    assert hung.count() == 38
    hung.release()
    hung.wait(3 * SHARDS)
