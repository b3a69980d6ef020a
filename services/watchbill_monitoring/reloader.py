"""The sidecar that makes Prometheus reload changed files. It imports little, to stay small."""

import itertools
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 2
_REFUSED = b'"reloadConfigSuccess":false'


def _contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.yaml")}


def _ask(path: str) -> bytes:
    with socket.create_connection(("127.0.0.1", 9090), timeout=5) as connection:
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return connection.makefile("rb").read(65536)


def _reload() -> bool:
    if b" 200 " not in _ask("/-/ready")[:64]:  # before it is ready, SIGHUP could still end it
        return False
    for process in Path("/proc").glob("[0-9]*"):
        if (process / "comm").read_text() == "prometheus\n":
            os.kill(int(process.name), signal.SIGHUP)
            return True
    return False


def main(folder: Path) -> None:
    loaded = None  # the files may have changed between Prometheus' start and ours
    for round in itertools.count():
        with suppress(OSError):  # the kubelet is swapping the files, or Prometheus is restarting
            # A configuration may have been refused only because a Secret's files came after it.
            retry = round % 15 == 0 and _REFUSED in _ask("/api/v1/status/runtimeinfo")
            if ((current := _contents(folder)) != loaded or retry) and _reload():
                loaded = current
                print("asked Prometheus to reload", flush=True)
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
