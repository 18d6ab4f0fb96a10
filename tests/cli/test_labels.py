"""`--label`, and `tasks erase`."""

import json

from tests.harness import ids


def test_labels_are_set_shown_and_filtered_by(cli, api, paused_queue, hook):
    task_id = cli("tasks enqueue", paused_queue, hook.url, "-l", "who=a=b:c", "--label=kind:x=y").word
    api.enqueue(paused_queue, hook.url, labels={"kind": "x=y"})

    assert api.refresh({"id": task_id})["labels"] == {"who": "a=b:c", "kind": "x=y"}
    assert {"Labels: kind=x=y", "who=a=b:c"} <= set(cli("tasks get", task_id).lines)
    assert ids(cli("tasks ls --json -l who=a=b:c -l kind=x=y --queue", paused_queue).json["tasks"]) == [
        task_id
    ]
    assert cli("tasks ls --status 500 --queue", paused_queue).lines == ["No tasks match."]
    assert cli("queues cancel-pending -y -l who=a=b:c", paused_queue).lines == ["Cancelled 1 task."]
    assert "key=value" in cli("tasks ls -l who", exits=1).err
    assert "two values" in cli("tasks erase -l who=a -l who=b", exits=1).err


def test_erase_shows_the_count_and_asks(cli, api, paused_queue, hook):
    api.enqueue_batch(paused_queue, [{"url": hook.url, "labels": {"who": paused_queue}}] * 2)
    other, erase = api.enqueue(paused_queue, hook.url), f"tasks erase --label who={paused_queue}"

    assert "which tasks" in cli("tasks erase -y", exits=1).err
    assert "queue: must not be empty" in cli(erase, "-y", "--queue", "", exits=1).err
    assert cli(erase, "--dry-run", "-y").lines == ["Would erase 2 tasks."]
    assert "Erase 2 tasks for good? [y/N]" in cli(erase, stdin=b"n\n", exits=1).err
    assert cli(erase, stdin=b"y\n").lines == ["Erased 2 tasks."]
    assert cli(erase).lines == ["No tasks match."]
    assert api.search(queue=paused_queue) == [other]
    assert cli("tasks erase -y --json --queue", paused_queue).json == {"matched": 1, "erased": 1}


def test_an_import_checks_and_keeps_labels(cli, api, paused_queue, hook):
    def lines(*labels):
        return "\n".join(json.dumps({"url": hook.url, "labels": each}) for each in labels).encode()

    refused = cli("tasks import", paused_queue, "-", stdin=lines({"who": 42}, {"Who": "a"}), exits=1)
    assert [problem.split(": ")[1] for problem in refused.problems] == ["labels", "labels"]
    cli("tasks import", paused_queue, "-", stdin=lines({"who": "Zoë"}, None))
    assert [task.get("labels") for task in api.search(queue=paused_queue)] == [None, {"who": "Zoë"}]
