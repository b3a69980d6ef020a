"""Finds the command that was asked for and hands over to it."""

import atexit
import gc
import importlib
from typing import Any

import click

import missing_extras
from watchbill.catalog import SERVICES, load

_OBJECTS_BEFORE_A_COLLECTION = 100_000
_OWN = {
    "up": "Try everything on a real control plane on this machine.",
    "status": "Show what every installed service has to report.",
    "console": "Show the whole fleet in a browser.",
    "doctor": "Name what is wrong with an install.",
    "crds": "Print the CustomResourceDefinitions.",
}


class _OnDemand(click.Group):
    """Lists its commands without importing them, which keeps `--help` instant."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Runs as the process. Collecting garbage among its imports would be a fifth of its CPU."""
        gc.set_threshold(_OBJECTS_BEFORE_A_COLLECTION)
        atexit.register(gc.freeze)
        return super().__call__(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_OWN, *SERVICES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        own = cmd_name in _OWN
        module = importlib.import_module(f"watchbill.{cmd_name}") if own else load(cmd_name, "cli")
        command: click.Command = module.main
        return command

    def invoke(self, ctx: click.Context) -> object:
        """Many packages are imported only when a command needs them."""
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            service = ctx.invoked_subcommand or ""
            if service not in SERVICES or (error.name or "").startswith("watchbill"):
                raise
            raise click.ClickException(missing_extras.advice(error, service)) from error

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in (("Commands", _OWN), ("Services", SERVICES)):
            with formatter.section(title):
                formatter.write_dl(list(commands.items()))


@click.group(cls=_OnDemand, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="watchbill")
def main() -> None:
    """Small Kubernetes controllers for teams who run their own hardware."""
