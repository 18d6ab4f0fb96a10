"""What needs no server, under Django's own test runner."""

from datetime import timedelta
from unittest import mock
from uuid import uuid4

from django.conf import settings
from django.core import checks
from django.db import connection, transaction
from django.tasks import default_task_backend
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.test import SimpleTestCase, TestCase, TransactionTestCase, override_settings
from django.utils import timezone

from shop import tasks
from workly.django import Backend, get_app


class UnderTesting:
    def setUp(self):
        self.memory = self.enterContext(get_app().testing())

    def test_the_migration_makes_the_table(self):
        assert "workly_outbox" in connection.introspection.table_names()

    def test_a_task_counts_once_its_block_has_ended(self):
        with transaction.atomic():
            result = tasks.flaky.enqueue(1)
            with self.assertRaises(ZeroDivisionError), transaction.atomic():
                undone = tasks.flaky.enqueue(0)
                raise ZeroDivisionError
            assert (self.memory.enqueued, tasks.flaky.get_result(result.id).status) == ([], "READY")
        assert [call.arguments["args"] for call in self.memory.enqueued] == [[1]]
        self.memory.drain()
        result.refresh()
        assert (result.return_value[0], result.errors[0].exception_class) == (2, tasks.OutOfStock)
        self.assertRaises(TaskResultDoesNotExist, undone.refresh)

    def test_a_task_outlives_its_queue_in_the_settings(self):
        with transaction.atomic():
            result = tasks.large.using(queue_name="default").enqueue(1)
        with mock.patch.object(tasks.large.get_backend(), "queues", {settings.QUEUE}):
            self.memory.drain()
            result.refresh()
        assert (result.return_value, result.task.queue_name) == ("x", "default")

    def test_the_clock(self):
        result = tasks.count.using(run_after=timezone.now() + timedelta(days=1)).enqueue("none")
        for hours, status in ((23, "READY"), (2, "SUCCESSFUL")):
            self.memory.advance(timedelta(hours=hours))
            result.refresh()
            assert result.status == status

    async def test_from_async_code(self):
        result = await tasks.note.aenqueue("async")
        await self.memory.adrain()
        await result.arefresh()
        assert result.return_value["text"] == "async"

    def test_what_cannot_be_enqueued(self):
        self.assertRaises(TypeError, tasks.note.enqueue, uuid4())
        self.assertRaises(TypeError, tasks.note.enqueue, float("nan"))
        self.assertRaises(InvalidTask, tasks.note.using, queue_name="unlisted")
        self.assertRaisesRegex(InvalidTask, "shop.tasks.plain", tasks.renamed.enqueue)
        assert self.memory.enqueued == []

    def test_the_enqueue_is_announced(self):
        heard = []
        task_enqueued.connect(hear := lambda sender, task_result, **_: heard.append((sender, task_result)))
        self.addCleanup(task_enqueued.disconnect, hear)
        assert [(Backend, tasks.note.enqueue("a"))] == heard


class InOneTransaction(UnderTesting, TestCase):
    pass


class WithCommits(UnderTesting, TransactionTestCase):
    pass


class Checks(SimpleTestCase):
    def said(self, queues=("default",), others=None, **options):
        options = {"url": "http://127.0.0.1/workly", "secret": "s"} | options
        entry = {"BACKEND": "workly.django.Backend", "QUEUES": queues, "OPTIONS": options}
        with override_settings(TASKS={"default": entry} | dict.fromkeys(others or (), entry)):
            return "\n".join(str(each) for each in checks.run_checks())

    def test_all_four_features_are_declared(self):
        for feature in ("defer", "async_task", "get_result", "priority"):
            assert getattr(default_task_backend, f"supports_{feature}")

    def test_good_settings(self):
        assert self.said() == self.said(url=None, target="shop", path="/workly") == ""

    def test_each_wrong_setting_is_named(self):
        options = "TASKS['default']['OPTIONS']"
        for said, expected in [
            (self.said(URL="x"), f"(workly.E001) {options}: 'URL' is not an option"),
            (self.said(name=5), f"(workly.E001) {options}: 'name' must be a string"),
            (self.said(name="My Shop"), f"(workly.E001) {options}: An app's name"),
            (self.said(target="shop"), f"(workly.E001) {options}: Pass url or target"),
            (self.said(database="gone"), f"(workly.E001) {options}: 'database' is 'gone'"),
            (self.said(url=None), f"(workly.E002) {options} needs"),
            (self.said(url="/workly"), f"(workly.E002) {options} needs"),
            (self.said(queues=["E mail"]), "(workly.E003) TASKS['default']['QUEUES'] has 'E mail'"),
            (self.said(queues="default"), "(workly.E003) TASKS['default']['QUEUES'] must"),
            (self.said(others=["twin"]), "(workly.E004) TASKS['twin']['OPTIONS']['name']"),
            (self.said(url="http://127.0.0.1/jobs"), f"(workly.W001) {options}['url']"),
            (self.said(url="http://localhost/workly"), "(workly.W002) ALLOWED_HOSTS lacks 'localhost'"),
            (self.said(secret=None), "(workly.W003) Neither"),
        ]:
            self.assertIn(expected, said)
        with mock.patch.object(connection, "vendor", "mysql"):
            self.assertIn(f"(workly.E005) {options}['database']", self.said())

    def test_options_reach_the_client(self):
        entry = settings.TASKS["default"] | {
            "OPTIONS": {"server_url": "http://127.0.0.1:1", "workspace": "w"}
        }
        with override_settings(TASKS={"default": entry}):
            assert (get_app().client.url, get_app().client.workspace) == ("http://127.0.0.1:1", "w")
