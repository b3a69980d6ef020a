"""The step from the machine into new namespaces: `launcher DIRECTORY CGROUP PORT`."""

import ctypes
import os
import socket
import sys

from localkube.node import cgroups

_UNSHARE = (
    "unshare --net --mount --pid --ipc --uts --mount-proc --propagation private --fork --kill-child"
)
_CLONE_NEWCGROUP = 0x02000000


def main(directory: str, cgroup: str, port: str) -> None:
    groups = [hierarchy.parent / cgroup for hierarchy in cgroups.hierarchies()]
    for group in groups:
        cgroups.create(group)
        cgroups.create(group / "system")
        cgroups.join(group)
    # Our group becomes the node's root. We then step down from it, because in cgroup v2 a group
    # that hands controllers to its children may hold no process.
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP):
        sys.exit(f"error: cannot create a cgroup namespace: {os.strerror(ctypes.get_errno())}")
    for group in groups:
        cgroups.join(group / "system")
    # A socket stays in the network where it was made. This one is the only way in.
    door = socket.create_server(("127.0.0.1", int(port)))
    door.set_inheritable(True)
    inside = [sys.executable, "-m", "localkube.node.inside", directory, str(door.fileno())]
    # catatonit is process 1, and reaps the orphans that containerd makes.
    os.execvp("unshare", [*_UNSHARE.split(), "catatonit", "--", *inside])


if __name__ == "__main__":
    main(*sys.argv[1:])
