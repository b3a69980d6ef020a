"""Runs a control plane until it is ended: `python -m tests.e2e.second_plane DIRECTORY PORT`."""

import asyncio
import sys
from pathlib import Path

from localkube.plane import control_plane


async def main(directory, port):
    async with control_plane(directory, port=port, for_node=True):
        (directory / "ready").touch()
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
