"""Run Tilt with the pinned helm and kubectl: `python -m dev.tilt up -- --local lease`."""

import asyncio
import os
import sys

from localkube import LocalKubeError
from localkube.programs import HELM, KUBECTL, fetch

TILT = ("tilt=0.36.3",)


def main() -> None:
    try:
        folders = [str(asyncio.run(fetch(*specs))) for specs in (TILT, HELM, KUBECTL)]
    except LocalKubeError as error:
        sys.exit(f"Error: {error}")
    os.environ["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])
    os.execvp("tilt", ["tilt", *sys.argv[1:]])


if __name__ == "__main__":
    main()
