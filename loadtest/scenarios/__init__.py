"""Every benchmark, by name. A scenario is a coroutine that takes a `Rig` and reports figures to it."""

from functools import partial

from loadtest.scenarios import (
    backlog,
    cluster,
    cost,
    distance,
    features,
    function_handler,
    growth,
    https,
    isolation,
    lanes,
    light,
    limits,
    long_jobs,
    publishing,
    race,
    recovery,
    soak,
    suspension,
    target_enqueue,
    targets,
    versus_celery,
    workflows,
    workspaces,
)
from loadtest.scenarios.dashboard.views import dashboard
from loadtest.scenarios.history import expiring, footprint, long_history, migration, snapshot

_BY_SUITE = {
    "race": {name: partial(race.race, name) for name in race.WORKLOADS},
    "recovery": {
        "crashes": recovery.crashes,
        "redis-faults": recovery.redis_faults,
        "failover": recovery.failover,
        "postgres-faults": recovery.postgres_faults,
    },
    "limits": {"replicas": limits.replicas, "idle": limits.idle, "idle-commands": limits.idle_commands},
    "features": {"schedules": features.schedules, "group": features.group},
    "lanes": {
        "lane-fairness": lanes.fairness,
        "lanes-hanging": lanes.hanging,
        "lanes-many": lanes.many,
        "lanes-crowd": lanes.crowd,
        "plain-queue": cost.plain_queue,
    },
    "isolation": {
        "flood": isolation.flood,
        "storm": isolation.storm,
        "many-queues": isolation.many_queues,
        "lane-beside-plain": isolation.lane_beside_plain,
        "unfolded-counts": isolation.unfolded_counts,
        "wide-debounce": isolation.wide_debounce,
    },
    "workspaces": {
        "workspace-flood": workspaces.flood,
        "workspaces-many": workspaces.many,
        "workspace-quotas": workspaces.quotas,
    },
    "suspension": {
        "suspended-million": suspension.million,
        "signal-latency": suspension.signal_latency,
        "plain-cost": suspension.plain_cost,
    },
    "workflows": {"workflow-chain": workflows.chain, "workflow-gap": workflows.idle_gap},
    "publishing": {"publish-matching": publishing.matching, "publish-fan-out": publishing.fan_out},
    "functions": {"function-handler": function_handler.overhead, "celery": versus_celery.versus_celery},
    "long-jobs": {"detached": long_jobs.detached, "waiting-callers": long_jobs.waiting_callers},
    "cluster": {"cluster-spread": cluster.spread, "cluster-faults": cluster.faults},
    "targets": {
        "targets-drain": targets.drain,
        "targets-many": targets.many,
        "targets-enqueue": target_enqueue.enqueue,
    },
    "network": {"distance": partial(distance.distance, list(distance.WORKLOADS)), "https": https.https},
    "size": {
        "cpu": cost.cpu,
        "light": light.light,
        "idle-memory": light.idle_memory,
        "large-payloads": cost.large_payloads,
        "growth": growth.tenfold,
        "unanalysed": growth.unanalysed,
        "in-flight": growth.in_flight,
        "backlog": backlog.backlog,
        "dashboard": dashboard,
    },
    "history": {
        "footprint": footprint.footprint,
        "repeated-response": footprint.repeated_response,
        "long-history": long_history.long_history,
        "expiring": expiring.retention,
        "mass-expiry": expiring.mass_expiry,
        "held-snapshot": snapshot.held_snapshot,
        "migration-postgres": migration.on_postgres,
        "migration-sqlite": migration.on_sqlite,
    },
}

SCENARIOS = {name: run for suite in _BY_SUITE.values() for name, run in suite.items()}
SUITES = {name: list(suite) for name, suite in _BY_SUITE.items()} | {"all": list(SCENARIOS)}
SCENARIOS |= {f"distance-{name}": partial(distance.distance, [name]) for name in distance.WORKLOADS}
SCENARIOS["soak"] = soak.soak  # As long as the others together, so it runs only when named.
