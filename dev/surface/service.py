"""One service's commands, flags, resources, chart values, routes and metrics."""

import json
import re
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import click

import k8score
from dev.surface import ROOT
from k8score import process
from k8score.client import connect
from watchbill.catalog import load

# The flags without which a service would not start, or would leave out routes and metrics.
_FLAGS = {
    "storage": ["--container-image=x", "--controller-url=http://x"],
    "canary": ["--sharded", "--db=postgres://127.0.0.1/unused"],
}


def entries(service: str) -> Iterator[str]:
    group = load(service, "cli").main
    yield from commands(f"watchbill {service}", group)
    for name, target in _scripts().items():
        module, _, attribute = target.partition(":")
        if module.startswith(f"watchbill_{service}"):
            yield from commands(name, getattr(import_module(module), attribute))
    for kind in load(service, "api").KINDS:
        yield from _resource(k8score.crd(kind)["spec"])
    values = json.loads((ROOT / "charts" / service / "values.schema.json").read_text())
    yield from _fields("value ", values)
    yield from served(service)
    # Families that exist only while a check reports them.
    folders = ("libs/probing", "services/watchbill_runner") if service == "canary" else ()
    for file in (it for folder in folders for it in (ROOT / folder).rglob("*.py")):
        yield from (f"metric {it}" for it in re.findall(r'"(canary_check_\w+)"', file.read_text()))


def commands(path: str, command: click.Command | None) -> Iterator[str]:
    assert command
    needed = sorted(it.opts[0] for it in command.params if it.required)
    yield f"command {path} needs ({', '.join(needed)})"
    for position, it in enumerate(it for it in command.params if isinstance(it, click.Argument)):
        yield f"command {path} takes {'many' if it.nargs < 0 else it.nargs} at {position + 1}"
    for option in (it for it in command.params if isinstance(it, click.Option)):
        shown = type(option.default) in (bool, int, float, str)
        meaning = "switch" if option.is_flag else "many" if option.multiple else "one"
        for name in (*option.opts, *option.secondary_opts):
            yield f"flag {path} {name}: {meaning}" + (f" = {option.default!r}" if shown else "")
            for choice in getattr(option.type, "choices", ()):
                yield f"flag {path} {name} takes {choice}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(f"{path} {name}", command.get_command(context, name))


def _scripts() -> dict[str, str]:
    return dict(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"])


def _resource(spec: dict[str, Any]) -> Iterator[str]:
    names = spec["names"]
    for version in spec["versions"]:
        kind = f"{names['kind']}/{version['name']}"
        yield f"kind {kind} is {names['plural']}.{spec['group']}, {spec['scope']}"
        yield from (f"kind {kind} is also called {it}" for it in names.get("shortNames", ()))
        yield from (f"kind {kind} has /{it}" for it in version.get("subresources", ()))
        yield from _fields(f"field {kind}", version["schema"]["openAPIV3Schema"])


def _fields(path: str, schema: dict[str, Any]) -> Iterator[str]:
    default = f" = {json.dumps(schema['default'])}" if "default" in schema else ""
    needs = f", needs {' '.join(sorted(schema['required']))}" if "required" in schema else ""
    yield f"{path}: {schema.get('type', 'any')}{default}{needs}"
    yield from (f"{path} takes {choice!r}" for choice in schema.get("enum", ()))
    for name, field in schema.get("properties", {}).items():
        yield from _fields(f"{path}.{name}", field)
    for nested in ("items", "additionalProperties"):
        if isinstance(schema.get(nested), dict):
            yield from _fields(f"{path}[]", schema[nested])


def served(service: str, more_flags: Sequence[str] = ()) -> list[str]:
    """Sets the service up as `serve` does, with no cluster, and reads what it has declared."""
    group = load(service, "cli").main
    serve, found = group.get_command(click.Context(group), "serve"), list[str]()

    async def declare(
        settings: k8score.Settings, setup: process.Setup, *_: object, **__: object
    ) -> None:
        async with connect(lazy=True) as client:
            manager = k8score.Manager(settings, client)
            if pending := setup(manager):
                await pending
            for server in process._servers(manager):
                for route in server.app.router.routes():
                    path = route.resource.canonical if route.resource else ""
                    if not path.endswith((".js", ".css")):  # only our own page asks for these
                        found.append(f"route {server.name} {route.method} {path}")
            for export in manager._exports:
                families = (it for it in export.collect() if not it.name.startswith("python_"))
                found.extend(f"metric {it.name}: {it.type}" for it in families)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict("os.environ", KUBECONFIG=str(Path(folder, "none")), XDG_STATE_HOME=folder),
        mock.patch.object(process, "serve", declare),
    ):
        serve.main([*_FLAGS.get(service, []), *more_flags], standalone_mode=False)
    return found
