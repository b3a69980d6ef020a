"""A real one-node cluster, shut inside namespaces of its own. It needs Linux and root.

`outside` is the caller's view. It runs `launcher`, which creates the namespaces and becomes
`inside`, which arranges them (`isolation`) and runs the `components`.
"""

from localkube.node.images import load_images
from localkube.node.outside import DEBIAN_PACKAGES, Node, real_node

__all__ = ["DEBIAN_PACKAGES", "Node", "load_images", "real_node"]
