"""Parts for the commands that people run: async bodies, kubectl's flags, tables and JSON."""

import asyncio
import functools
import signal
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from itertools import zip_longest
from shutil import get_terminal_size
from typing import Any, TypeVar

import click
import msgspec
import uvloop

from k8score.client import Client, connect
from k8score.credentials import find_credentials
from k8score.errors import Error, first_cause
from k8score.logs import printable

__all__ = [
    "Cluster",
    "async_command",
    "cluster_options",
    "output_option",
    "print_json",
    "print_table",
    "status_command",
]

R = TypeVar("R")

output_option = click.option(
    "-o", "--output", type=click.Choice(["table", "json"]), default="table", help="How to print."
)
"""A decorator that adds `-o table|json`, passed on as the argument `output`."""


def async_command(function: Callable[..., Awaitable[int | None]]) -> Callable[..., None]:
    """Runs an async command, whose result is the exit status.

    An Error ends it with one line. SIGINT, SIGTERM and SIGHUP cancel it, so its cleanup runs.
    """

    @functools.wraps(function)
    def command(*arguments: Any, **options: Any) -> None:
        received: list[int] = []

        async def main() -> int | None:
            task = asyncio.current_task()

            def cancel(number: int) -> None:
                received.append(number)
                if task:
                    task.cancel()

            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, cancel, number)
            return await function(*arguments, **options)

        try:
            sys.exit(uvloop.run(main()))
        except asyncio.CancelledError:
            sys.exit(128 + received[0])
        except Exception as failure:
            error = first_cause(failure)
            if isinstance(error, Error):
                raise click.ClickException(printable(str(error))) from error
            raise error from None

    return command


@dataclass(frozen=True)
class Cluster:
    """What `--kubeconfig`, `--context` and `-n` said."""

    kubeconfig: str | None
    context: str | None
    namespace: str | None

    def connect(self) -> AbstractAsyncContextManager[Client]:
        """A client for that cluster. Raises Error if the kubeconfig cannot be used."""
        return connect(find_credentials(self.kubeconfig, self.context))


def cluster_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds kubectl's flags, and passes them on as the argument `cluster`."""

    @click.option("--kubeconfig", help="The kubeconfig file.")
    @click.option("--context", help="The kubeconfig's context.")
    @click.option("-n", "--namespace", help="The namespace.")
    @functools.wraps(function)
    def command(kubeconfig: str, context: str, namespace: str, **options: Any) -> Any:
        return function(cluster=Cluster(kubeconfig, context, namespace), **options)

    return command


def status_command(
    report: Callable[[Client, str], Awaitable[R]], show: Callable[[R], None], help: str
) -> click.Command:
    """The command `status`. `report` gets the namespace of -n, or "" for all."""

    @click.command(help=help)
    @output_option
    @cluster_options
    @async_command
    async def status(cluster: Cluster, output: str) -> None:
        async with cluster.connect() as client:
            found = await report(client, cluster.namespace or "")
        (print_json if output == "json" else show)(found)

    return status


def print_json(value: object) -> None:
    """Prints indented JSON. The value may hold Models."""
    click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Prints columns as kubectl does. Cells are plain text, and wrap only on a terminal."""
    lines = [[header.upper() for header in headers]]
    lines += ([printable(str("-" if cell in (None, "") else cell)) for cell in row] for row in rows)
    widths = [max(map(_width, column)) for column in zip_longest(*lines, fillvalue="")]
    if title:
        click.secho(printable(title), bold=True, fg="cyan")
    if sys.stdout.isatty() and sum(widths) + 2 * (len(widths) - 1) > get_terminal_size().columns:
        _print_wrapped(lines)
        return
    header, *body = ("  ".join(map(_padded, line, widths)).rstrip() for line in lines)
    click.echo("\n".join([click.style(header, bold=True), *body]))


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - _width(cell))


def _print_wrapped(lines: list[list[str]]) -> None:
    """Only for what does not fit, since rich is slow to load and to lay out."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for header in lines[0]:
        table.add_column(Text(header), overflow="fold")
    for line in lines[1:]:
        table.add_row(*map(Text, line))
    Console().print(table)
