"""The typed resources. The CRDs are generated from `KINDS`."""

from watchbill_nodes.api.node_template import NodeTemplate

KINDS = (NodeTemplate,)
