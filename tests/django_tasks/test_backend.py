"""`workly.django.Backend`. The assertions are in project/shop, since they run on another Python."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import workly
from tests.django_tasks import environment
from tests.examples.guides import run_as_printed
from tests.functions.test_guides import blocks
from tests.harness import (
    NO_BACKOFF,
    ROOT,
    SIGNING_SECRET,
    Process,
    clean_environment,
    closed_port_url,
    unique_name,
)

PROJECT = Path(__file__).with_name("project")
SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db", "OPTIONS": {"timeout": 30}}


@pytest.fixture(scope="session")
def sdk(tmp_path_factory):
    """A folder of just the files that the SDK's own wheel has."""
    if not environment.INSTALLED.exists():
        pytest.skip("Django 6 is missing: run python -m tests.django_tasks.environment")
    folder = tmp_path_factory.mktemp("sdk")
    (folder / "workly").mkdir()
    build = tomllib.loads((ROOT / "sdk" / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    for source, place in build["targets"]["wheel"]["force-include"].items():
        (folder / place).symlink_to((ROOT / "sdk" / source).resolve())
    return folder


class Project(Process):
    def __init__(self, sdk, database, **variables):
        super().__init__()
        self.name = unique_name()
        shutil.copytree(PROJECT, self.folder, dirs_exist_ok=True)
        self.env = clean_environment(
            PYTHONPATH=f"{sdk}:{self.folder}",
            DJANGO_SETTINGS_MODULE="settings",
            SHOP_DATABASE=json.dumps(database),
            SHOP_NAME=self.name,
            SHOP_URL=f"http://127.0.0.1:{self.port}/workly",
            **variables,
        )

    def command(self):
        options = ["--bind", f"127.0.0.1:{self.port}", "--workers", 3, "--preload", "--no-control-socket"]
        return [environment.PYTHON, "-m", "gunicorn", "django.core.wsgi:get_wsgi_application()", *options]

    def spawn_options(self):
        return {"env": self.env}

    def manage(self, *arguments):
        command = [environment.PYTHON, "-m", "django", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, f"{done.stderr[-9000:]}\n{self.log()[-2000:]}"
        return done.stdout + done.stderr


@pytest.fixture
def offline(sdk, exit_stack):
    project = Project(sdk, SQLITE, WORKLY_URL=closed_port_url())
    exit_stack.callback(project.close)
    return project


@pytest.mark.slow
def test_under_gunicorn(sdk, server, mode, request, run):
    database = SQLITE
    if mode == "serve":
        url = urlsplit(request.getfixturevalue("database_url"))
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:]}
        database |= {"HOST": url.hostname, "PORT": url.port, "USER": url.username}
    project = run(Project(sdk, database, WORKLY_URL=server.url, WORKLY_SIGNING_SECRET=SIGNING_SECRET))
    client, schedule = run(workly.Workly(server.url)), f"{project.name}-workly-outbox"
    client.queues.put(project.name, **NO_BACKOFF | {"max_attempts": 2})
    project.manage("migrate", "--run-syncdb")
    assert project.manage("workly_deploy") == f"put schedule {schedule}\n"
    try:
        client.schedules.pause(schedule)
        assert "Ran 10 tests" in project.manage(
            "shell", "-c", "import unittest; unittest.main('shop.live', argv=[''])"
        )
    finally:
        client.schedules.delete(schedule)


def test_without_a_server(offline):
    assert "Ran 18 tests" in offline.manage("test", "shop.offline")


def test_the_reference_page(offline):
    files = {}
    for block in blocks((ROOT / "docs/reference/django.md").read_text(), "python"):
        name = block.partition("\n")[0].removeprefix("# ")
        files[name] = files.get(name, "") + block
    files["settings.py"] = (PROJECT / "settings.py").read_text() + files["settings.py"]
    for name, text in files.items():
        (offline.folder / name).write_text(text)
    offline.env["WORKLY_SIGNING_SECRET"] = SIGNING_SECRET
    said = offline.manage("test", "shop.tests")
    assert "Ran 1 test" in said and "no issues" in said


class GuideSite(Process):
    """The site that the guide makes, on this process's port."""

    def __init__(self, sdk, server):
        super().__init__()
        self.guide = (ROOT / "docs/guides/django.md").read_text().replace("8000", str(self.port))
        path = f"{environment.PYTHON.parent}:{os.environ['PATH']}"
        self.variables = {"PATH": path, "PYTHONPATH": sdk, "WORKLY_URL": server.url}
        start_project = blocks(self.guide, "sh")[0].split()
        subprocess.run(start_project, cwd=self.folder, check=True, **self.spawn_options())
        for block in blocks(self.guide, "python"):
            with (self.folder / block.partition("\n")[0].removeprefix("# ")).open("a") as file:
                file.write(block)

    def command(self):
        return blocks(self.guide, "sh")[-1].split()

    def spawn_options(self):
        return {"env": clean_environment(**self.variables)}


@pytest.mark.slow
def test_the_guide(sdk, start_server, run):
    site = run(GuideSite(sdk, start_server("dev", WORKLY_SIGNING_SECRET=None)))
    assert run_as_printed(site.guide, site.folder, **site.variables)
