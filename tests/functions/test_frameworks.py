"""From end to end: FastAPI under uvicorn, and Flask and Django under gunicorn with three workers."""

import json
import subprocess
import sys
from contextlib import ExitStack
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import pytest

import workly
from tests.conftest import start_workly
from tests.functions.shop.site import Site
from tests.functions.shop.tasks import Invoice, define
from tests.harness import ROOT, eventually, now, unique_name

MIB = 1024 * 1024
PATIENCE = 40
on_one_site = pytest.mark.parametrize("site", ["flask"], indirect=True)


@pytest.fixture(scope="session")
def keyed(request):
    """An admin of a `serve` that has keys, so that the application has no more than the role `app`."""
    with ExitStack() as stack:
        server = start_workly(request, stack, "serve", WORKLY_API_KEY="root")
        yield stack.enter_context(workly.Workly(server.url, "root"))


@pytest.fixture(scope="session")
def sites(request, shared_servers):
    started = {}
    with ExitStack() as stack:

        def site_of(framework):
            if framework not in started:
                if framework == "fastapi":
                    admin, key = stack.enter_context(workly.Workly(shared_servers("dev").url)), None
                else:
                    admin = request.getfixturevalue("keyed")
                    key = admin.api_keys.create(framework, role="app").key
                started[framework] = stack.enter_context(Site(framework, admin, key))
            return started[framework]

        yield site_of


@pytest.fixture(params=["fastapi", "flask", "django"])
def site(request, sites):
    site = sites(request.param)
    yield site
    print(site.log()[-4000:])


def test_a_call_runs_with_its_types_and_gives_its_result(site):
    customer = uuid4()
    bill = site.tasks.bill.using(
        idempotency_key="42", lane="acme", labels={"plan": "pro"}, delay=timedelta(0)
    )
    handle = bill.enqueue(customer, prices=[Decimal("0.10"), Decimal("0.20")])
    assert handle.result(PATIENCE) == Invoice(customer, Decimal("0.30"), date(2030, 1, 2))
    task = site.admin.tasks.get(handle.id)
    assert (task.queue, task.lane, task.labels) == (site.name, "acme", {"plan": "pro", "function": "bill"})
    assert task.idempotency_key == f"{site.name}:bill:42"
    assert site.tasks.bill.find("42").id == site.tasks.bill.using(queue="other").find("42").id == handle.id
    assert site.tasks.text.find("42") is None


def test_an_unsigned_or_tampered_request_runs_nothing(site):
    handle = site.tasks.two_steps.using(delay=3600).enqueue()
    delivery = site.admin.tasks.delivery(handle.id)
    body = json.dumps(site.admin.tasks.get(handle.id).payload).encode()  # The same call, spaced otherwise.
    assert site.post(body, dict(delivery.headers, **{"Content-Length": str(len(body))})).status == 401
    assert site.post(body, {"Workly-Task-Id": handle.id}).status == 401
    handle.cancel()
    with pytest.raises(workly.TaskFailed, match="was cancelled"):
        handle.result()
    assert site.notes(handle) == []


@pytest.mark.parametrize("name", ["ending", "detached_ending"])
def test_the_ways_in_which_a_function_ends(site, name):
    raising, failing, snoozing = map(getattr(site.tasks, name).enqueue, ("raise", "fail", "snooze"))
    for handle, error, attempts in ((raising, "KeyError", 2), (failing, "Fail", 1)):
        with pytest.raises(workly.TaskFailed) as failed:
            handle.result(PATIENCE)
        assert (failed.value.error, len(site.outcomes(handle))) == (error, attempts)
    assert snoozing.result(PATIENCE) == 4


@pytest.mark.parametrize("name", ["onboard", "detached_onboard"])
def test_steps_sleeps_and_waits(site, name):
    onboard = getattr(site.tasks, name)
    handle = onboard.using(idempotency_key="ann").enqueue()
    waiting_for = "signal/v%C3%A9rifi%C3%A9%2Fok"
    eventually(lambda: site.admin.tasks.get(handle.id).waiting_for == waiting_for, timeout=PATIENCE)
    with pytest.raises(workly.WaitTimeoutError):
        handle.result(timeout=0)
    handle.signal("never")
    onboard.find("ann").signal("vérifié/ok", {"by": "email"})
    assert handle.result(PATIENCE) == [None, {"by": "email"}, True]
    assert site.notes(handle) == ["welcome", "thanks"]
    saved = [each.name for each in site.admin.tasks.checkpoints(handle.id).checkpoints]
    expected = "mail sleep:pause timeout:never wait:never wait:vérifié/ok mail#2 wait:never#2"
    assert saved == expected.split()


def test_the_application_is_killed_between_two_steps(site):
    handle = site.tasks.two_steps.using(max_attempts=1000).enqueue()
    site.wait_for_note(handle, "gate")
    site.kill()
    site.open_gate(handle)
    site.start()
    first_pid, second_pid = handle.result(PATIENCE)
    assert first_pid != second_pid
    assert site.notes(handle) == ["first", "gate", "gate", "second", "left"]


@pytest.mark.slow
@pytest.mark.parametrize("site", ["fastapi", "django"], indirect=True)
def test_a_detached_job_lives_by_heartbeats_and_is_retried_if_its_process_dies(site, sites):
    spared = sites("flask")
    older = spared.tasks.detached_steps.using(timeout_seconds=3).enqueue()
    spared.wait_for_note(older, "gate")
    handle = site.tasks.detached_steps.enqueue()
    site.wait_for_note(handle, "gate")
    task = site.admin.tasks.get(handle.id)
    assert (task.state, task.progress, task.progress_message) == ("running", 0.5, "halfway")
    site.tasks.detached_text.enqueue(5000).result(PATIENCE)  # By now Workly has read the earlier 202 too.
    site.admin.queues.pause(site.name)  # Or a slow restart would refuse some retries.
    site.kill()
    site.open_gate(handle)
    site.start()
    site.admin.queues.resume(site.name)
    first_pid, second_pid = handle.result(PATIENCE)
    assert first_pid != second_pid
    assert site.notes(handle) == ["first", "gate", "gate", "second", "left"]
    assert site.outcomes(handle) == [("timeout", "no heartbeat"), ("success", None)]
    spared.open_gate(older)  # It has outlasted its timeout, and a lease that began after its own.
    older.result(PATIENCE)
    assert spared.outcomes(older) == [("success", None)]


@on_one_site
@pytest.mark.parametrize("name", ["two_steps", "detached_steps"])
def test_a_cancelled_function_stops_at_its_next_step_and_cannot_catch_that(site, name):
    handle = getattr(site.tasks, name).enqueue()
    site.wait_for_note(handle, "gate")
    handle.cancel()
    site.open_gate(handle)
    site.wait_for_note(handle, "left")
    assert "caught" not in site.notes(handle)
    assert [each.name for each in site.admin.tasks.checkpoints(handle.id).checkpoints] == ["first"]


def test_a_heartbeat_stops_an_async_detached_function_that_was_cancelled(site):
    handle = site.tasks.detached_forever.enqueue()
    site.wait_for_note(handle, "began")
    handle.cancel()
    site.wait_for_note(handle, "left")
    assert site.admin.tasks.get(handle.id).state == "cancelled"


@pytest.mark.parametrize("site", ["fastapi", "flask"], indirect=True)
async def test_a_result_is_whole_up_to_a_mebibyte(site):
    for function, said in ((site.tasks.text, "result was cut"), (site.tasks.detached_text, "ResultNotKept")):
        whole, cut = [await function.aenqueue(length) for length in (MIB - 2, MIB - 1)]
        assert len(await whole.aresult(PATIENCE)) == MIB - 2
        with pytest.raises(workly.TaskFailed, match=said):
            await cut.aresult(PATIENCE)
        assert len(site.outcomes(cut)) == 1


@pytest.mark.parametrize("site", ["fastapi", "flask"], indirect=True)
def test_a_map_gives_results_in_order_and_a_failed_one_can_be_mended(site):
    (site.folder / "mended").unlink(missing_ok=True)
    counts = [*range(1, 103)]  # More than one batch.
    assert site.tasks.share_all.enqueue(counts).result(PATIENCE) == [Decimal(1) / each for each in counts]
    assert site.tasks.share_all.enqueue([]).result(PATIENCE) == []

    parent = site.tasks.share_all.enqueue([2, 0])
    with pytest.raises(workly.TaskFailed, match="TaskFailed"):
        parent.result(PATIENCE)
    group, _ = site.admin.tasks.checkpoints(parent.id).checkpoints
    (child,) = site.admin.tasks.list(group_id=group.value, state="failed")
    (site.folder / "mended").touch()
    site.admin.tasks.wait(site.admin.tasks.retry(child.id).id)
    site.admin.tasks.retry(parent.id)
    assert parent.result(PATIENCE) == [Decimal("0.5"), Decimal(1)]
    assert len(list(site.admin.tasks.list(group_id=group.value, labels={"function": "share"}))) == 2


@pytest.mark.parametrize("site", ["fastapi", "flask"], indirect=True)
def test_a_schedules_run_has_steps_too(site, exit_stack):
    (schedule,) = site.app.deploy().put
    exit_stack.callback(site.admin.schedules.delete, schedule)
    run = site.admin.schedules.trigger(schedule)
    assert site.admin.runs.result(run.id, wait=PATIENCE).json() == run.id
    assert site.notes(run) == ["counted"]


@on_one_site
def test_arguments_that_the_deployed_function_cannot_take_are_named(site):
    newer = workly.App(site.url, name=site.name, client=site.app.client)

    @newer.task(queue=site.name, max_attempts=1)
    def bill(customer: int, prices: list[int]): ...

    with pytest.raises(workly.TaskFailed, match="bill: argument customer: expected a UUID"):
        bill.enqueue(42, []).result(PATIENCE)


@on_one_site
def test_a_queue_with_standard_webhooks_calls_no_function(site):
    queue = site.admin.queues.put(unique_name(), standard_webhooks=True).name
    with pytest.raises(workly.TaskFailed, match="HTTP 401"):
        site.tasks.text.using(queue=queue).enqueue(1).result(PATIENCE)


@on_one_site
async def test_an_app_at_a_target_and_with_an_async_client(site):
    target = site.admin.targets.put(unique_name(), url=site.url.removesuffix("/workly")).name
    async with workly.AsyncWorkly(site.admin.url, site.key) as client:
        app = workly.App(target=target, path="/workly", name=site.name, client=client)
        handle = await define(app, site.name).text.aenqueue(2)
        assert await handle.aresult(PATIENCE) == handle.result() == "xx"
    assert site.admin.tasks.get(handle.id).target == target


@pytest.mark.parametrize("site", ["django", "async django"], indirect=True)
def test_an_async_function_can_call_back_into_djangos_thread(site):
    for function in (site.tasks.like_the_orm, site.tasks.detached_like_the_orm):
        assert function.enqueue().result(PATIENCE) == 3


@on_one_site
def test_a_sleep_that_is_woken_early_keeps_its_time(site):
    def asleep_after(attempts):
        task = site.admin.tasks.get(handle.id)
        return (task.state, task.attempt_count) == ("pending", attempts) and task

    handle = site.tasks.nap.enqueue()
    eventually(lambda: asleep_after(1), timeout=PATIENCE)
    (saved,) = site.admin.tasks.checkpoints(handle.id).checkpoints
    site.admin.tasks.retry(handle.id)
    assert eventually(lambda: asleep_after(2), timeout=PATIENCE).run_at > now() + timedelta(hours=23)
    assert site.admin.tasks.checkpoints(handle.id).checkpoints == [saved]


@on_one_site
def test_a_map_whose_task_was_erased_does_not_run_it_again(site):
    (site.folder / "mended").unlink(missing_ok=True)
    parent = site.tasks.share_all.enqueue([0])
    site.admin.tasks.wait(parent.id)
    group, _ = site.admin.tasks.checkpoints(parent.id).checkpoints
    (child,) = site.admin.tasks.list(group_id=group.value)
    site.admin.tasks.delete(child.id)
    site.admin.tasks.wait(site.admin.tasks.retry(parent.id).id)
    assert (
        f"item 0 of the group {group.value} is gone" in site.admin.tasks.attempts(parent.id)[-1].response_body
    )


@on_one_site
def test_a_signal_that_comes_after_the_timeout_is_too_late_however_late_the_task_wakes(site):
    handle = site.tasks.approval.enqueue()
    site.wait_for_note(handle, "gate")
    deadline = datetime.fromisoformat(site.admin.tasks.checkpoints(handle.id).checkpoints[0].value)
    eventually(lambda: now() > deadline + timedelta(milliseconds=20))
    handle.signal("decision", "approved")
    site.open_gate(handle)
    assert handle.result(PATIENCE) is None


@on_one_site
def test_a_map_whose_queue_was_deleted_fails_and_can_be_done_again(site):
    other_queue = unique_name()
    site.admin.queues.put(other_queue)
    site.admin.queues.pause(other_queue)
    parent = site.tasks.share_elsewhere.enqueue(other_queue)
    eventually(lambda: site.admin.tasks.get(parent.id).waiting_for, timeout=PATIENCE)
    site.admin.queues.delete(other_queue)
    with pytest.raises(workly.TaskFailed, match="TaskFailed"):
        parent.result(PATIENCE)

    site.admin.tasks.delete_checkpoint(parent.id, "group:all")
    site.admin.tasks.retry(parent.id)
    assert parent.result(PATIENCE) == [Decimal(1), Decimal("0.5")]


def test_a_thread_gives_back_its_django_connection(tmp_path):
    program = """
import asyncio, workly
from django.conf import settings
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}})
from django.db import connections
app, used = workly.App(), []

@app.task
def query():
    connections["default"].ensure_connection()
    used.append(connections["default"])

with app.testing() as run:
    query.enqueue()
    asyncio.run(run.adrain())
assert [each.connection for each in used] == [None]
"""
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env={"PYTHONPATH": ROOT}).returncode
        == 0
    )
