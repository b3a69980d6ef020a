"""The spares that a role could take, in groups that every role judges alike."""

from collections.abc import Collection, Hashable, Iterable

from watchbill_nodes.api.node import Node
from watchbill_nodes.decisions.remediation import symptoms
from watchbill_nodes.decisions.role import Role


class Spares:
    """A group has the same selected labels and conditions, so a role tests only one of it."""

    def __init__(self, nodes: Iterable[Node], roles: Iterable[Role]) -> None:
        self.keys = selected_keys(roles)
        self._groups: dict[Hashable, dict[str, Node]] = {}
        for node in nodes:
            self.add(node)

    def add(self, node: Node) -> None:
        if not node.unfit:
            self._groups.setdefault(self._group_of(node), {})[node.name] = node

    def discard(self, node: Node) -> None:
        group = self._groups.get(key := self._group_of(node), {})
        if group.pop(node.name, None) and not group:
            del self._groups[key]

    def suiting(self, role: Role) -> list[Collection[Node]]:
        """The groups that the role could take from."""
        selector, policy = role.spec.selector, role.spec.remediation

        def suits(node: Node) -> bool:
            return selector.matches(node.metadata.labels) and not (
                policy and symptoms(node, policy)
            )

        return [it.values() for it in self._groups.values() if suits(next(iter(it.values())))]

    def _group_of(self, node: Node) -> Hashable:
        conditions = frozenset((it.type, it.status) for it in node.status.conditions)
        return conditions, *map(node.metadata.labels.get, self.keys)


def selected_keys(roles: Iterable[Role]) -> list[str]:
    return sorted({key for role in roles for key in role.selected_keys})
