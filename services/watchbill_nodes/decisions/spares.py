"""The spares that no role has taken yet, in one plan."""

from collections.abc import Iterable

from watchbill_nodes.api.node import Node
from watchbill_nodes.decisions.remediation import symptoms
from watchbill_nodes.decisions.role import Role


class Spares:
    def __init__(self, nodes: Iterable[Node], roles: Iterable[Role]) -> None:
        self.taken: set[str] = set()
        # Spares with the same selected labels form one group, so a selector tests each once.
        keys = list({key for role in roles for key in role.selected_keys})
        self._groups: dict[tuple[str | None, ...], list[Node]] = {}
        for node in nodes:
            if not node.unfit:
                self._groups.setdefault(tuple(map(node.metadata.labels.get, keys)), []).append(node)

    def suiting(self, role: Role) -> list[Node]:
        """All that the role could take, whether or not this plan has given them away."""
        nodes: list[Node] = []
        for group in self._groups.values():
            if role.spec.selector.matches(group[0].metadata.labels):
                nodes += group
        if policy := role.spec.remediation:
            return [node for node in nodes if not symptoms(node, policy)]
        return nodes
