"""Runs a control plane until it is ended: `python -m tests.e2e.second_plane DIRECTORY PORT`.

Deleting the file DIRECTORY/ready restarts the API server.
"""

import asyncio
import sys
from pathlib import Path

from localkube.plane import control_plane


async def main(directory, port):
    async with control_plane(directory, port=port, for_node=True) as plane:
        while True:
            (directory / "ready").touch()
            while (directory / "ready").exists():  # noqa: ASYNC110
                await asyncio.sleep(0.2)
            await plane.restart("kube-apiserver")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
