"""`workly workflows`, and workflows in workly.yaml."""

import re
from pathlib import Path

from tests.cli.conftest import wipe
from tests.cli.test_deploy import CRON, URL, names, write
from tests.harness import ROOT, Reply
from tests.workflows.support import Flows, step


def test_a_run_from_the_command_line(cli, api, endpoint, paused_queue):
    flaky = endpoint(400, 200)
    with Flows(api) as flows:
        name = flows.create(step("a", flaky, queue=paused_queue), step("b", flaky, "a"))

        id = cli(f"wf start {name} -k once -i -", stdin=b'{"n": 1.50}').word

        assert cli(f"workflow trigger {name} -k once").word == id
        assert "b blocked - - - waits for a" in cli(f"workflows run {id}").lines
        assert f"b a _workflows POST {flaky.url}" in cli(f"workflows get {name}").lines
        assert any(line.startswith(f"{name} 1 2 running") for line in cli("workflows ls").lines)
        cli(f"workflows cancel {id}")
        assert cli(f"workflows runs {name} --status cancelled --limit 1").lines[1].startswith(id)
        cli(f"workflows retry {id}")
        api.resume(paused_queue)
        assert 'step "a" failed' in cli(f"workflows wait {id}", exits=1).err
        task_id = cli(f"workflows retry {id} --json").json["steps"][0]["task_id"]
        assert cli(f"workflows wait {id}").word == "succeeded"
        assert b'"input":{"n": 1.50}' in flaky.requests[0].body
        assert f"Workflow step: a of {name}, in {id}" in cli(f"tasks get {task_id}").lines
        schedule = api.schedule_name()
        assert f"Workflow: {name}" in cli(f"schedules put {schedule} --workflow {name} --cron", CRON).lines
        cli(f"workflows rm {name} -y")
        assert "workflow_not_found" in cli(f"workflows get {name}", exits=1).err


def test_the_manual_s_file_deploys_and_its_export_changes_nothing(offline, empty):
    manual = (ROOT / "docs/reference/workly-yaml.md").read_text().partition("### Workflows")[2]
    Path("workly.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1].replace("0 2 * * *", CRON)
    )
    empty.put("/v1/targets/api", {"url": URL})
    steps = [
        {"name": "empty", "url": URL, "body": "", "headers": {"X-A": "1"}, "timeout_seconds": 1.5},
        {"name": "2024", "target": "api", "path": "/a", "payload": [1.5], "depends_on": ["empty"]},
    ]
    empty.put("/v1/workflows/odd", {"steps": steps}).expect(201)

    assert offline("validate").out == "workly.yaml is valid: 0 queues, 1 workflow, 1 schedule.\n"
    assert offline("deploy -y").lines[2:4] == ["+ create workflow nightly-etl", "+ create schedule etl"]
    assert offline("plan").out.startswith("No changes")
    before = [one["steps"] for one in empty.get("/v1/workflows").json()["workflows"]]
    offline("export -y -o workly.yaml")
    assert offline("plan").out.startswith("No changes")
    wipe(empty)
    offline("deploy -y")
    assert [one["steps"] for one in empty.get("/v1/workflows").json()["workflows"]] == before


def test_a_plan_names_what_changes_in_each_step_but_no_secret(offline, empty):
    old = [{"name": name, "url": URL, "headers": {"X-Key": "secret1"}} for name in ("a", "b", "gone")]
    empty.put("/v1/workflows/flow", {"steps": old}).expect(201)
    write(f"""
x-step: &step {{url: '{URL}', headers: {{X-Key: secret1}}}}
workflows:
  flow:
    max_duration_seconds: 60
    steps:
      - {{<<: *step, name: b, depends_on: [a], payload: secret2}}
      - {{<<: *step, name: a, headers: {{X-Key: secret3}}}}
      - {{<<: *step, name: new, queue: absent}}
""")

    printed = offline("plan")

    assert printed.lines[2:-2] == [
        "~ update workflow flow",
        "max_duration_seconds: 86400 -> 60",
        "step b: headers.Content-Type: added",
        "step b: payload: added",
        'step b: depends_on: not set -> ["a"]',
        "step a: headers.X-Key: changed",
        "step new: added",
        "step gone: removed",
        "steps: in another order",
    ]
    assert "step new of workflow flow fails until there is a queue absent" in printed.err


def test_prune_deletes_schedules_then_workflows_then_queues(offline, empty):
    empty.put("/v1/queues/old", {})
    empty.put("/v1/workflows/old", {"steps": [{"name": "a", "url": URL, "queue": "old"}]}).expect(201)
    empty.put("/v1/schedules/old", {"cron": CRON, "workflow": "old"}).expect(201)
    write("prune: true\nworkflows:")
    assert offline("plan", exits=1).problems == ["schedule old starts old, which prune would delete"]
    write(f"schedules: {{new: {{cron: {CRON}, workflow: absent}}}}")
    assert "neither in the file nor on the server" in offline("plan", exits=1).err

    write("prune: true\nqueues:\nworkflows:\nschedules:")

    assert offline("deploy -y").lines[2:5] == [
        f"- delete {kind} old" for kind in ("schedule", "workflow", "queue")
    ]
    assert names(empty, "workflows") == []


def test_prune_takes_no_queue_or_target_from_a_run_under_way(offline, start_server, endpoint, monkeypatch):
    empty, slow = start_server("dev").api, endpoint(Reply(200, held=True))  # A run leaves a queue for good.
    monkeypatch.setenv("WORKLY_URL", empty.url)
    empty.put("/v1/queues/later", {}).expect(201)
    empty.put("/v1/targets/old", {"url": slow.url}).expect(201)
    steps = [
        {"name": "a", "url": slow.url},
        {"name": "b", "target": "old", "queue": "later", "depends_on": ["a"]},
    ]
    empty.put("/v1/workflows/flow", {"steps": steps}).expect(201)
    empty.post("/v1/workflows/flow/runs").expect(201)
    empty.put("/v1/schedules/sync", {"cron": CRON, "target": "old"}).expect(201)
    empty.trigger("sync")
    write(f"prune: true\nqueues:\nworkflows:\ntargets:\nschedules: {{sync: {{cron: {CRON}, url: '{URL}'}}}}")

    assert offline("deploy -y", exits=1).problems == [
        "workflow flow has a run that may need queue later, target old",
        "schedule sync has a run that may need target old",
    ]


def test_each_problem_of_a_workflow_has_its_line(offline):
    write(f"""workflows:
  fields:
    steps:
      - url: {URL}
      - name: b
        url: {URL}
        dependson: [a]
      - name: c
  graph:
    steps:
      - {{name: a, url: '{URL}'}}
      - {{name: b, url: '{URL}', depends_on: [c]}}
  cycle:
    steps: [{{name: a, url: '{URL}', depends_on: [b]}}, {{name: b, url: '{URL}', depends_on: [a]}}]
  bare:
""")

    assert offline("validate", exits=1).problems == [
        "workly.yaml:5: workflows.fields.steps[0].name: is required",
        "workly.yaml:8: workflows.fields.steps[1].dependson: unknown key; did you mean depends_on?",
        "workly.yaml:9: workflows.fields.steps[2]: lacks the field `url` or `target`",
        "workly.yaml:13: workflows.graph.steps[1]: depends_on: there is no step 'c'",
        "workly.yaml:15: workflows.cycle.steps: depends_on makes a cycle: a -> b -> a",
        "workly.yaml:16: workflows.bare.steps: is required",
    ]
