"""`plan --app` and `deploy --app`: the schedules of an application's cron functions."""

import importlib.util
import os
import sys
import traceback
from pathlib import Path

import click
from click.core import ParameterSource

from workly import App
from workly.cli.connection import Connection
from workly.cli.output import note, say
from workly.cli.text import counted

_CONNECTION_FLAGS = ("server_url", "api_key", "workspace")


def deploy_app(reference: str, server: Connection, *, dry_run: bool) -> None:
    if any(map(_was_given, ("file", "ignore_workspace"))):
        raise click.UsageError("--app does not read workly.yaml, which takes a command of its own")
    app = _import_app(reference)
    # An app that brings its own client knows its server, unless the command line says otherwise.
    client = server if any(map(_was_given, _CONNECTION_FLAGS)) else app._clients.given_or(server)
    deployment = app._deploy(client, dry_run=dry_run)
    put, deleted = ("Would put", "Would delete") if dry_run else ("Put", "Deleted")
    for verb, names in ((put, deployment.put), (deleted, deployment.deleted)):
        for name in names:
            say(f"{verb} schedule {name}")
    say(f"The app {app.name} has {counted(len(deployment.put), 'schedule')}.")


def _was_given(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is ParameterSource.COMMANDLINE


def _import_app(reference: str) -> App:
    module_name, _, name = reference.partition(":")
    if not module_name or not name:
        raise click.UsageError("--app takes MODULE:NAME, as in shop.tasks:app")
    sys.path.insert(0, str(Path.cwd()))
    try:
        if os.environ.get("DJANGO_SETTINGS_MODULE") and importlib.util.find_spec("django"):
            importlib.import_module("django").setup()  # Or no model could be imported.
        module = importlib.import_module(module_name)
    except Exception as error:
        if not (isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")):
            for line in traceback.format_exc().splitlines():
                note(line)
        raise click.ClickException(f"Cannot import {module_name}: {error}") from error
    if not isinstance(app := getattr(module, name, None), App):
        raise click.ClickException(f"{reference} is not a workly.App.")
    return app
