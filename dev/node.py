"""A real node to work against by hand, with kubectl, Helm or Tilt."""

import asyncio
import signal
from pathlib import Path

import click

from dev.debian import install_missing
from localkube import LocalKubeError
from localkube.node import DEBIAN_PACKAGES, real_node


async def serve(directory: Path) -> None:
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    async with real_node(directory) as node:
        click.echo(f"Ready. Ctrl-C removes it.\n  export KUBECONFIG={node.kubeconfig}")
        await asyncio.Future()


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
def main(directory: Path) -> None:
    """Run a one-node cluster, with its state in DIRECTORY, until Ctrl-C. Needs root."""
    try:
        install_missing(DEBIAN_PACKAGES)
        asyncio.run(serve(directory))
    except LocalKubeError as error:
        raise click.ClickException(str(error)) from error
    except (KeyboardInterrupt, asyncio.CancelledError):
        pass


if __name__ == "__main__":
    main()
