"""The schedules of cron functions, by `app.deploy()` and by the command line."""

import subprocess
import sys
from pathlib import Path

import pytest

import workly
from tests.cli.conftest import empty, no_certificates, offline, spare_server  # noqa: F401
from tests.harness import clean_environment, closed_port_url

pytestmark = pytest.mark.usefixtures("no_certificates")
URL = "http://127.0.0.1:1/workly"  # The schedules never fire.
YEARLY = "0 3 29 2 *"
MODULE = f"""
import workly
app = workly.App({URL!r}, name="shop")
app.task(name="report", cron={YEARLY!r})(lambda: None)
"""


@pytest.fixture
def api(request):
    """Of a server with no schedules, which WORKLY_URL names."""
    return request.getfixturevalue("empty")


@pytest.fixture
def cli(api, request, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield request.getfixturevalue("offline")
    sys.modules.pop("shop_tasks", None)


def app_with(*functions, name="shop", **options):
    app = workly.App(URL, name=name)
    app.task(name="not_cron")(lambda: None)
    for function in functions:
        app.task(name=function, **{"cron": YEARLY} | options)(lambda: None)
    return app


def names(api):
    return [each["name"] for each in api.get("/v1/schedules").expect(200)["schedules"]]


def test_a_cron_function_gets_a_schedule(api):
    options = {"timezone": "Europe/Lisbon", "max_attempts": 7, "overlap": "allow"}
    app = app_with("Nightly.report", name="app", queue="reports", **options)
    assert app.deploy(dry_run=True) == workly.Deployment(["app-nightly-report"], [])
    assert names(api) == []
    app.deploy()
    schedule = api.schedule("app-nightly-report")
    assert {name: schedule[name] for name in options} == options
    assert (schedule["cron"], schedule["url"]) == (YEARLY, f"{URL}/")
    assert schedule["payload"] == {"workly": 1, "app": "app", "function": "Nightly.report"}


def test_only_its_own_schedules_are_deleted(api):
    app_with("old", "kept").deploy()
    app_with("report", name="shop-eu").deploy()
    copied = {"cron": YEARLY, "url": f"{URL}/", "payload": api.schedule("shop-old")["payload"]}
    api.put("/v1/schedules/shop-copied", copied).expect(201)
    api.put("/v1/schedules/shop-by-hand", {"cron": YEARLY, "url": URL}).expect(201)
    api.post("/v1/schedules/shop-kept/pause").expect(200)
    assert app_with("kept", "new").deploy() == workly.Deployment(["shop-kept", "shop-new"], ["shop-old"])
    assert names(api) == ["shop-by-hand", "shop-copied", "shop-eu-report", "shop-kept", "shop-new"]
    assert api.schedule("shop-kept")["paused"]


def test_a_deploy_that_cannot_be_made_says_why_and_deletes_nothing(api):
    app_with("old").deploy()
    app_with("report", name="shop-eu").deploy()
    needy = app_with()
    needy.task(name="needy", cron=YEARLY)(lambda day: None)
    for app, said in [
        (app_with("eu-report"), "shop-eu-report exists, and is not this app's"),
        (app_with("report", cron="soon"), "schedule shop-report: .*cron"),
        (app_with("a.b", "a-b"), "Two functions would have the schedule shop-a-b"),
        (needy, "its parameter day needs a default"),
    ]:
        with pytest.raises((workly.WorklyError, ValueError), match=said):
            app.deploy()
    assert names(api) == ["shop-eu-report", "shop-old"]


def test_the_command_deploys_an_app_whose_schedules_prune_and_export_pass_over(api, cli):
    Path("shop_tasks.py").write_text(MODULE)
    app_with("old").deploy()
    assert cli("plan --app shop_tasks:app").lines[:2] == [
        "Would put schedule shop-report",
        "Would delete schedule shop-old",
    ]
    assert names(api) == ["shop-old"]
    assert "Deleted schedule shop-old" in cli("deploy --app shop_tasks:app").lines

    api.put("/v1/schedules/shop-by-hand", {"cron": YEARLY, "url": URL}).expect(201)
    exported = cli("export").out
    assert "shop-by-hand" in exported and "shop-report" not in exported
    Path("workly.yaml").write_text("version: 1\nprune: true\nschedules: {}\n")
    cli("deploy --yes")
    assert names(api) == ["shop-report"]


def test_the_command_uses_the_apps_own_client_unless_a_flag_names_a_server(api, cli):
    own = f'name="shop", client=workly.Workly({closed_port_url()!r}, max_retries=0)'
    Path("shop_tasks.py").write_text(MODULE.replace('name="shop"', own))
    assert "No reply from" in cli("deploy --app shop_tasks:app", exits=1).err
    cli("deploy --app shop_tasks:app --url", api.url)
    assert names(api) == ["shop-report"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("shop_tasks", "MODULE:NAME"),
        ("shop_tasks:app -f other.yaml", "does not read workly.yaml"),
        ("missing.tasks:app", "Cannot import missing.tasks"),
        ("broken:app", 'broken.py", line 1'),
        ("shop_tasks:workly", "is not a workly.App"),
    ],
)
def test_the_command_explains_a_bad_app(cli, arguments, said):
    Path("shop_tasks.py").write_text(MODULE)
    Path("broken.py").write_text("1 / 0")
    assert said in cli(f"deploy --app {arguments}", exits=1).err


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize("mistake", [{"cron": "soon"}, {"cron": YEARLY, "timezone": "Mars/Olympus"}])
def test_a_bad_expression_or_zone_is_found_before_anything_is_put(api, mistake, dry_run):
    app = app_with("good")
    app.task(name="bad", **mistake)(lambda: None)
    with pytest.raises(workly.BadRequestError, match="schedule shop-bad"):
        app.deploy(dry_run=dry_run)
    assert names(api) == []


def test_an_outbox_that_cannot_be_opened_is_named(cli):
    outbox = 'name="shop", outbox=lambda: __import__("sqlite3").connect("missing/shop.db")'
    Path("shop_tasks.py").write_text(MODULE.replace('name="shop"', outbox))
    assert "Cannot make the outbox's table: unable to open" in cli("deploy --app shop_tasks:app", exits=1).err


def test_the_command_sets_django_up(api, tmp_path):
    (tmp_path / "settings.py").write_text('INSTALLED_APPS = ["django.contrib.contenttypes"]')
    (tmp_path / "shop_tasks.py").write_text(f"import django.contrib.contenttypes.models{MODULE}")
    variables = clean_environment(DJANGO_SETTINGS_MODULE="settings", WORKLY_URL=api.url)
    command = [Path(sys.executable).with_name("workly"), "deploy", "--app", "shop_tasks:app"]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True)
    assert names(api) == ["shop-report"]
