"""Builds a Topology's tree by running its lookups. Any failure fails the whole build."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from k8score import Model, ObjectMeta
from k8score.errors import UNDECODABLE
from k8score.manifests import without_nulls
from k8score.schedules import Schedule, parse_schedule
from probing.expressions.pool import ExpressionError
from probing.probe import Failure, Invalid, Runtime, deadline, is_template
from probing.probe.fields import Open, Script, decode_open
from probing.probe.lookups import Throttled
from probing.running import plan, runner
from probing.running.spec import CanarySpec
from topologies import matching
from topologies.tree import MAX_COMPONENTS, MAX_DEPTH, Node, finish
from watchbill_runner.api import Canary, Topology
from watchbill_runner.api.topology import DEFAULT_SCHEDULE, ComponentSpec, ForEach, Property
from watchbill_runner.decisions import validity
from watchbill_runner.topology import grouping

M = TypeVar("M", bound=Model)

BUILD_SECONDS = 300
MAX_INLINE = 1000
MAX_TREE_BYTES = 16 << 20

_OF_THE_COMPONENT = re.compile(r"(?<![\w)\]])\.(component|properties)\b")
# These are rendered when their own turn comes, so that nothing is rendered twice.
_RENDERED_LATER = {"lookup", "forEach", "components", "id"}
_COPIED = ["name", "namespace", "type", "icon", "owner", "tooltip", "lifecycle", "labels", "order"]
_COPIED += ["hidden", "health", "external_id", "parent_lookup", "health_expr", "status_expr"]


def empty_root(topology: Topology) -> Node:
    spec, meta = topology.spec, topology.metadata
    return Node(
        id=meta.uid,
        topology=meta.name,
        name=spec.text or meta.name,
        namespace=meta.namespace,
        type=spec.type,
        icon=spec.icon,
        tooltip=spec.tooltip,
        labels=meta.labels,
        health_expr=spec.health_expr,
        status_expr=spec.status_expr,
    )


async def build(runtime: Runtime, topology: Topology) -> Node:
    """Raises Invalid if the spec is at fault, and Failure if a lookup is."""
    spec, meta = topology.spec, topology.metadata
    try:
        if spec.group_by:
            grouping.validate(spec.group_by)
    except ValueError as error:
        raise Invalid(f"groupBy: {error}") from None
    builder = _Builder(runtime, topology)
    root = empty_root(topology)
    async with deadline(BUILD_SECONDS, "the build"):
        for component in spec.components:
            root.components += await builder.expand(component, {}, 1)
        await builder.add_properties([root], spec.properties, {})
    for node in root.components:
        node.labels = meta.labels | node.labels
    finish(root, partial(grouping.regroup, spec.group_by) if spec.group_by else None)
    size = 0
    for node in root.walk():
        # One by one, since components may share a text that is large only in its copies.
        if (size := size + len(msgspec.json.encode(replace(node, components=[])))) > MAX_TREE_BYTES:
            raise Invalid(f"the tree is larger than {MAX_TREE_BYTES >> 20} MiB")
        for selector in (*node.selectors, *(link.selector for link in node.component_checks)):
            try:
                if selector:
                    matching.compiled(selector)
            except ValueError as error:
                raise Invalid(f"{node.name}: {error}") from None
    inline_canaries(topology, root)
    return root


def inline_canaries(topology: Topology, root: Node) -> list[Canary]:
    """Always in the Topology's namespace, whichever one a component is listed under."""
    found = []
    for node in root.walk():
        for index, link in enumerate(node.component_checks):
            if link.inline is None:
                continue
            name = f"{node.name}-{index}"
            spec = decode_open(link.inline, CanarySpec, f"the inline check {name}")
            if not (spec.schedule or spec.interval):
                spec = replace(spec, schedule=topology.spec.schedule or DEFAULT_SCHEDULE)
            metadata = ObjectMeta(name=name, namespace=root.namespace, uid=node.inline_id(index))
            canary = Canary(metadata=metadata, spec=replace(spec, owner=spec.owner or node.owner))
            if problem := plan.problem(canary):
                raise Invalid(f"the inline check {name}: {problem}")
            found.append(canary)
    if len(found) > MAX_INLINE:
        raise Invalid(f"the tree has more than {MAX_INLINE:,} inline checks")
    return found


def schedule_of(topology: Topology) -> Schedule | None:
    try:
        return parse_schedule(topology.spec.schedule or DEFAULT_SCHEDULE)
    except ValueError as error:
        raise Invalid(str(error)) from None


async def push(runtime: Runtime, topology: Topology, tree: dict[str, Any]) -> None:
    """As an http check, so that it has the same logins, deadlines and target policy."""
    if topology.spec.push:
        check = push_check(topology.spec.push, msgspec.json.encode(tree).decode())
        await _Builder(runtime, topology).run({"http": [check]}, {}, "push")


def push_check(push: Open, body: str) -> Open:
    fields = {"tlsConfig" if name == "tls" else name: value for name, value in push.items()}
    headers = [{"name": "Content-Type", "value": "application/json"}, *(push.get("headers") or ())]
    own = {"name": "push", "method": "POST", "headers": headers, "body": body}
    return fields | own | {"templateBody": False}


class _Builder:
    def __init__(self, runtime: Runtime, topology: Topology) -> None:
        canary = Canary(metadata=topology.metadata)
        self._context = runner.context_for(runtime, canary, plan.whole_canary(canary, "topology"))
        self._context.is_lookup = True
        self._count, self._schedule = 0, topology.spec.schedule or DEFAULT_SCHEDULE

    async def expand(self, spec: ComponentSpec, variables: Open, depth: int) -> list[Node]:
        if depth > MAX_DEPTH:
            raise Invalid(f"the tree is more than {MAX_DEPTH} levels deep at {spec.name}")
        spec = await self._rendered(spec, variables)
        if spec.lookup is None:
            node = Node(**{name: getattr(spec, name) for name in _COPIED})
            node.summary, node.selectors = spec.summary or {}, list(spec.selectors)
            node.component_checks = list(spec.checks)
            self._admit(nodes := [node])
            await self._add_children(node, spec.components, variables, depth)
        else:
            self._admit(nodes := await self._look_up(spec, spec.lookup, variables))
        await self.add_properties(nodes, spec.properties, variables)
        for node in nodes:
            if spec.id and not node.external_id:
                node.external_id = await self._external_id(node, spec.id)
            if spec.for_each and spec.lookup is not None:
                await self._apply(spec.for_each, node, depth)
        return nodes

    async def add_properties(
        self, nodes: list[Node], properties: Sequence[Property], variables: Open
    ) -> None:
        for spec in properties:
            given = msgspec.to_builtins(replace(spec, lookup=None, config_lookup=None))
            if spec.lookup is None:
                for node in nodes:  # what a lookup said of the component is more specific
                    own = next((p for p in node.properties if p.get("name") == spec.name), {})
                    node.merge(given | own)
                continue
            for output in await self.run(spec.lookup, variables, f"the lookup of {spec.name}"):
                _merge_output(nodes, given, output)

    async def run(self, lookup: Open, variables: Open, what: str) -> list[Any]:
        """The `display` text, or else the detail, of each check."""
        try:
            results = await self._context.run_inner(self._context, lookup, variables)
        except Throttled as error:
            raise Failure(f"{what}: {error}") from None
        except Invalid as error:
            raise Invalid(f"{what}: {self._context.redactor.text(str(error))}") from None
        if not results:
            raise Invalid(f"{what} has no checks")
        for result in results:
            if not result.passed:
                kind = Invalid if result.invalid else Failure
                raise kind(f"{what} failed: {result.error or result.message}")
        return [result.message or result.detail for result in results]

    async def _look_up(self, spec: ComponentSpec, lookup: Open, variables: Open) -> list[Node]:
        nodes, what = list[Node](), f"the lookup of {spec.name}"
        for output in await self.run(lookup, variables, what):
            try:
                data = msgspec.json.decode(output) if isinstance(output, str) else output
                listed = without_nulls([data] if isinstance(data, dict) else data)
                nodes += msgspec.convert(listed, list[Node])
            except UNDECODABLE as error:
                raise Failure(f"{what} must give a JSON list of components: {error}") from None
        for node in nodes:
            node.icon, node.lifecycle = node.icon or spec.icon, node.lifecycle or spec.lifecycle
            for each in node.walk():
                each.expires = validity.expiry(self._schedule, 0, time.time())
        return nodes

    async def _apply(self, each: ForEach, node: Node, depth: int) -> None:
        first = await self._rendered(ForEach(properties=each.properties), _variables(node))
        await self.add_properties([node], first.properties, _variables(node))
        variables = _variables(node)
        await self._add_children(node, each.components, variables, depth)
        rest = await self._rendered(replace(each, properties=(), configs=()), variables)
        node.selectors += rest.selectors
        node.component_checks += rest.checks

    async def _add_children(
        self, node: Node, bodies: Sequence[Open], variables: Open, depth: int
    ) -> None:
        for body in bodies:
            child = decode_open(body, ComponentSpec, f"a component of {node.name}")
            node.components += await self.expand(child, variables, depth + 1)

    async def _external_id(self, node: Node, script: Open) -> str:
        expression = decode_open(script, Script, f"the id of {node.name}").expression
        variables = {"self": _variables(node)["component"], "properties": node.values()}
        try:
            return await self._context.evaluate(expression, variables) if expression else ""
        except ExpressionError as error:
            raise Invalid(f"the id of {node.name}: {error}") from None

    async def _rendered(self, spec: M, variables: Open) -> M:
        async def render(value: Any, *, labels: bool = False) -> Any:
            match value:
                case str() if is_template(value) and _OF_THE_COMPONENT.search(value):
                    text = await self._context.render(value, variables)
                    if "<no value>" in text:
                        raise Invalid(f"forEach: {value} names a value that does not exist")
                    return text
                case dict():
                    done = dict(value)
                    for key in value.keys() - (() if labels else _RENDERED_LATER):
                        done[key] = await render(value[key], labels=key == "labels")
                        if key == "inline":
                            _refuse_new_templates(value[key], done[key])
                    return done
                case list() | tuple():
                    return [await render(item) for item in value]
            return value

        if not variables:
            return spec
        return msgspec.convert(await render(msgspec.to_builtins(spec)), type(spec))

    def _admit(self, nodes: list[Node]) -> None:
        self._count += sum(1 for node in nodes for _ in node.walk())
        if self._count > MAX_COMPONENTS:
            raise Invalid(f"the tree has more than {MAX_COMPONENTS:,} components")


def _refuse_new_templates(before: Any, after: Any) -> None:
    """An inline check renders its fields again, which would run what a lookup gave as data."""
    if isinstance(before, dict):
        for key, value in before.items():
            _refuse_new_templates(value, after[key])
    elif isinstance(before, list | tuple):
        for old, new in zip(before, after, strict=True):
            _refuse_new_templates(old, new)
    elif before != after and is_template(after):
        raise Invalid(f"forEach: {before} gives text that an inline check would run as a template")


def _merge_output(nodes: list[Node], given: Open, output: Any) -> None:
    try:
        data = msgspec.json.decode(output) if isinstance(output, str) else output
        entries = msgspec.convert([data] if isinstance(data, dict) else data, list[Open])
        nested = [msgspec.convert(e.get("properties", []), list[Open]) for e in entries]
    except UNDECODABLE:
        text = output if isinstance(output, str) else msgspec.json.encode(output).decode()
        entries, nested = [given | {"text": text.strip()}], [[]]
    by_name = defaultdict[str, list[Node]](list)
    for node in nodes:
        by_name[node.name].append(node)
    for entry, properties in zip(entries, nested, strict=True):
        if not isinstance(name := entry.get("name", given.get("name", "")), str):
            raise Failure(f"the lookup of {given.get('name')} gave a name that is not text")
        if "properties" in entry:
            for node, each in product(by_name[name], properties):
                node.merge(each, add=False)
        else:
            merged = (given if name == given.get("name") else {}) | entry | {"name": name}
            for node in nodes:
                node.merge(merged)


def _variables(node: Node) -> Open:
    own = {name: getattr(node, name) for name in _COPIED if name != "parent_lookup"}
    return {"component": own | {"status": node.status}, "properties": node.values()}
