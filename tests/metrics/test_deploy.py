"""The alert rules, the Grafana dashboard and the manual, against the catalog and a real Prometheus."""

import json
import re
from contextlib import suppress

import pytest
import yaml

from tests.harness import ROOT, Api, Process, Reply, clean_environment, eventually, require
from workly.metrics import CONTENT_TYPE, Gauges, Meter, QueueGauges, Registry, ScheduleGauges
from workly.metrics.catalog import METRICS

RULES = ROOT / "deploy/prometheus/alerts.yml"
DASHBOARD = ROOT / "deploy/grafana/workly.json"
MANUAL = ROOT / "docs/reference/monitoring.md"

ALERTS = {
    rule["alert"]: rule["expr"]
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
}
PANEL_QUERIES = [
    target["expr"]
    for panel in json.loads(DASHBOARD.read_text())["panels"]
    for target in panel.get("targets", [])
]


@pytest.mark.parametrize("file", [RULES, DASHBOARD, MANUAL], ids=lambda file: file.name)
def test_every_metric_that_is_named_exists(file):
    histograms = [name for name, metric in METRICS.items() if metric.kind == "histogram"]
    parts = {f"{name}_{part}" for name in histograms for part in ("bucket", "sum", "count")}

    named = set(re.findall(r"\bworkly_\w+", file.read_text()))

    assert named
    assert named - parts <= METRICS.keys()


def test_the_manual_lists_every_metric():
    rows = re.findall(r"^\| `(workly_\w+)` \| (\w+) \|([^|]*)\|", MANUAL.read_text(), re.MULTILINE)

    listed = {name: (kind, tuple(re.findall(r"\w+", labels))) for name, kind, labels in rows}

    assert listed == {name: (metric.kind, metric.labels) for name, metric in METRICS.items()}


class Prometheus(Process):
    """Has the rules, and scrapes one port for each job."""

    def __init__(self, **ports):
        self.program = require("prometheus")
        super().__init__()
        self.api = Api(f"http://127.0.0.1:{self.port}")
        jobs = [
            {"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
            for job, port in ports.items()
        ]
        config = {"global": {"scrape_interval": "500ms"}, "rule_files": [str(RULES)], "scrape_configs": jobs}
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def command(self):
        return [self.program, f"--web.listen-address=127.0.0.1:{self.port}"]

    def spawn_options(self):
        return {"env": clean_environment()}

    def ready(self):
        with suppress(OSError):
            return self.api.get("/-/ready").status == 200
        return False

    def query(self, expression):
        """The labels of each series in the answer."""
        answer = self.api.get("/api/v1/query", query=expression).expect(200)
        return [series["metric"] for series in answer["data"]["result"]]


def installation(*, sick):
    """Answers scrapes as a server would that does some more work before each, well or badly."""
    meter = Meter()
    meter.broker_up, meter.stalled_seconds = not sick, {"record": 90 if sick else 0}

    def answer(handler):
        meter.enqueued("emails", 1)
        meter.dispatched("emails", 3)
        meter.fired("nightly", 3)
        for is_run, name in ((False, "emails"), (True, "nightly")):
            meter.attempted(is_run, name, "lost" if sick else "success", 10)
            meter.completed(is_run, name, "failed" if sick else "succeeded")
        meter.workflow_ended("report", "failed" if sick else "succeeded", 10)
        if sick:
            meter.rebuilt()
            meter.dropped_log_line()
        queues = [
            QueueGauges("emails", 1, 1, 1, 1, False, False, 900 if sick else 1),
            QueueGauges("held", 1, 0, 0, 0, not sick, sick, 900),
            QueueGauges("7/emails", 1, 0, 0, 0, True, False, 900),  # Its pause must not silence its namesake.
        ]
        gauges = Gauges(
            90 if sick else 0,
            queues,
            [ScheduleGauges("nightly", False, 1)],
            workspaces={0: "default", 7: "staging"},
        )
        Reply(
            200,
            b"".join(Registry(meter, None, leads=lambda: not sick).render(gauges)),
            {"Content-Type": CONTENT_TYPE},
        )(handler)

    return answer


def test_prometheus_alerts_on_the_sick_only_and_fills_every_panel(run, endpoint):
    prometheus = run(
        Prometheus(
            workly_well=endpoint(installation(sick=False)).port,
            workly_sick=endpoint(installation(sick=True)).port,
            workly_down=endpoint(503).port,
        )
    )
    eventually(lambda: prometheus.query("workly_rebuilds_total > 5"), timeout=60)

    for alert, expression in ALERTS.items():
        jobs = [labels["job"] for labels in prometheus.query(expression)]
        assert jobs == ["workly_down" if alert == "WorklyDown" else "workly_sick"], alert
    variables = {"$job": "workly_well", "$workspace": ".*", "$queue": ".*", "$__rate_interval": "1m"}
    for expression in PANEL_QUERIES:
        for variable, value in variables.items():
            expression = expression.replace(variable, value)
        assert prometheus.query(expression), expression
