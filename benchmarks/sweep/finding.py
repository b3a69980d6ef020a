"""Asks the product which commands, routes and views it has."""

import re
import tempfile
from pathlib import Path

import click

from dev.surface import ROOT
from dev.surface.service import served
from k8score.commands import Cluster
from watchbill import cli
from watchbill.catalog import SERVICES
from watchbill.console.server import Server

_ITEM = re.compile(r'\b(?:item|link)\(\s*"(\w+)"')


def commands(command=cli.main, path=()):
    """Each by its words after `watchbill`."""
    if not isinstance(command, click.Group):
        return [" ".join(path)]
    context = click.Context(command)
    below = (
        commands(command.get_command(context, name), (*path, name))
        for name in command.list_commands(context)
    )
    return [it for some in below for it in some]


def routes():
    """Each as its service, listener, method and path.

    HEAD is left out, since aiohttp answers it with GET's handler. So are a page's scripts and
    styles, which the handler of its `/` serves.
    """
    with tempfile.TemporaryDirectory() as folder:
        (secret := Path(folder, "secret")).touch()
        login = ["--oidc-issuer-url=http://127.0.0.1:1", "--oidc-client-id=x"]
        login += [f"--oidc-client-secret-file={secret}", "--external-url=http://127.0.0.1"]
        more = {
            "lease": ["--boskos-bind-address=127.0.0.1:1"],
            "canary": [f"--agent-tokens={folder}", "--metrics-bind-address=127.0.0.1:1", *login],
        }
        found = [
            f"{service} {entry.removeprefix('route ')}"
            for service in SERVICES
            for entry in served(service, more.get(service, []))
            if entry.startswith("route ")
        ]
    console = Server(None, Cluster(None, None, None)).application()
    for route in console.router.routes():
        below_the_key = route.resource.canonical.split("/", 2)[2]
        found.append(f"console page {route.method} /{below_the_key}")
    return [it for it in found if " HEAD " not in it and not it.endswith((".js", ".css"))]


def views():
    """The overview, each service's view, and that of each kind of item which those link to."""
    found = ["overview", *SERVICES]
    for service in SERVICES:
        for file in (ROOT / "services").glob(f"watchbill_{service}*/**/console*.py"):
            found += (f"{service} {kind}" for kind in _ITEM.findall(file.read_text()))
    return list(dict.fromkeys(found))
