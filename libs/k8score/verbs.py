"""A group of commands that imports only the one that is asked for."""

import importlib
from collections.abc import Mapping
from typing import Any

import click

__all__ = ["Verbs"]


class Verbs(click.Group):
    """For `click.group(cls=Verbs, verbs={"plan": "plan.command"})`.

    Each value names a module of the group's package, and the command in it. So a command starts
    sooner, and a running service holds no other verb in memory.
    """

    def __init__(self, *arguments: Any, verbs: Mapping[str, str], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._verbs = verbs

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The verbs' names, in the order of the alphabet."""
        return sorted(self._verbs)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Imports the verb's module."""
        if cmd_name not in self._verbs:
            return None
        module, name = self._verbs[cmd_name].split(".")
        package = self.callback.__module__
        command: click.Command = getattr(importlib.import_module(f"{package}.{module}"), name)
        return command
