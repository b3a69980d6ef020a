"""A small CSI driver, written from the specification, whose volumes are files on loop devices.

The real kubelet registers it, and stages, publishes and expands through it. `sidecars` stands in
for the external provisioner, resizer and snapshotter. A class's parameter `fault` makes it fail:

| Fault | What happens |
|---|---|
| `no-provision` | No volume is made |
| `far-away` | The volume can be reached only from a Node that does not exist |
| `hang-stage`, `fail-publish` | That call hangs, or fails |
| `lose-data` | The volume is wiped when it is unstaged |
| `leak` | The volume is never deleted |
| `empty-restore` | A snapshot restores to an empty volume |
| `no-resize` | The node's part of an expansion reports success, and does nothing |
"""

from pathlib import Path

NAME = "csi.example.com"
FOLDER = Path("/var/lib/csi-volumes")
