"""The sidecar that makes Prometheus reload changed files. It imports little, to stay small."""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 2


def _contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.yaml")}


def _reload() -> bool:
    # Before it is ready, SIGHUP could still end Prometheus.
    with socket.create_connection(("127.0.0.1", 9090), timeout=5) as connection:
        connection.sendall(b"GET /-/ready HTTP/1.0\r\n\r\n")
        if b" 200 " not in connection.recv(64):
            return False
    for process in Path("/proc").glob("[0-9]*"):
        if (process / "comm").read_text() == "prometheus\n":
            os.kill(int(process.name), signal.SIGHUP)
            return True
    return False


def main(folder: Path) -> None:
    loaded = None  # the files may have changed between Prometheus' start and ours
    while True:
        with suppress(OSError):  # the kubelet is swapping the files, or Prometheus is restarting
            if (current := _contents(folder)) != loaded and _reload():
                loaded = current
                print("asked Prometheus to reload", flush=True)
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
