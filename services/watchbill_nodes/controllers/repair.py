"""Takes each admitted Node through its round: it looks at the machine, decides, and acts."""

import logging
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from k8score import (
    Conflict,
    Error,
    Key,
    Manager,
    Model,
    NotFound,
    Object,
    Resource,
    Watch,
    builtin,
    fence_once,
    pod_namespace,
)
from watchbill_nodes.api.node import Node, node_changed
from watchbill_nodes.api.node_template import BMC_ADDRESS, REPAIR, Remediation
from watchbill_nodes.api.records import Round, Step
from watchbill_nodes.controllers import metrics, redfish, remediators
from watchbill_nodes.controllers.drain import Drains, must_leave
from watchbill_nodes.decisions import repair_steps, rounds
from watchbill_nodes.decisions.changes import Action, Change
from watchbill_nodes.decisions.plans import Plan
from watchbill_nodes.decisions.repair_steps import Call, Decision, Seen

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_POWER_STEPS = (Step.POWERING_OFF, Step.POWERED_OFF, Step.POWERING_ON)
_LOCKOUT_SECONDS = _TEMPLATE_GRACE_SECONDS = 60
_REPEAT_SECONDS = 15


@dataclass(frozen=True)
class RepairOptions:
    max_repairs: int = 0
    redfish_secret: str = ""
    redfish_addresses: tuple[str, ...] = ()


class _AttachmentSpec(Model):
    node_name: str = ""


class _Attachment(Object):
    resource = Resource("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", False)
    spec: _AttachmentSpec = _AttachmentSpec()


class RepairController:
    """`last_plan` gives the templates and the outages. It is None before the first plan."""

    def __init__(
        self,
        manager: Manager,
        options: RepairOptions,
        drains: Drains,
        last_plan: Callable[[], Plan | None],
    ) -> None:
        self._manager = manager
        self._client = manager.client
        self._options = options
        self._drains = drains
        self._last_plan = last_plan
        self._nodes = manager.cache(Node)
        self._sent: dict[Key, tuple[Call, datetime]] = {}
        self._had_policy: dict[Key, float] = {}
        in_a_round = Watch(
            self._nodes,
            lambda it: [it.key] if REPAIR in it.metadata.annotations else [],
            node_changed,
        )
        manager.keyed_controller("repair", self._reconcile, watches=[in_a_round], timeout=120)

    async def _reconcile(self, key: Key) -> float | None:
        node, plan = self._nodes.get(key), self._last_plan()
        if not (node and (round := Round.of(node)) and round.under_way):
            self._sent.pop(key, None)
            self._had_policy.pop(key, None)
            return None
        if not plan:
            return _POLL_SECONDS
        part = plan.roles.get(round.template)
        policy = part.role.spec.remediation if part and rounds.policy_of(part) else None
        if policy:
            self._had_policy[key] = time.monotonic()
        elif round.step not in _POWER_STEPS[1:]:
            # `kubectl replace --force` and restores take the template away only for a moment.
            since = self._had_policy.setdefault(key, time.monotonic())
            if time.monotonic() - since < _TEMPLATE_GRACE_SECONDS:
                return _POLL_SECONDS
        seen = Seen(
            datetime.now(UTC),
            rounds.hold_up(part, plan.in_outage, paused=False),
            drained=node.name in self._drains.drained,
            blocked=self._drains.blocked.get(node.name, ""),
        )
        if round.step in _POWER_STEPS:
            return await self._switch(node, round, policy, seen)
        if round.step == Step.REMEDIATING:
            await self._remediate(node, round, policy, seen)
        else:
            await self._write(node, repair_steps.decide(node, round, policy, seen))
        return _POLL_SECONDS

    async def _switch(
        self, node: Node, round: Round, policy: Remediation | None, seen: Seen
    ) -> float:
        try:
            async with AsyncExitStack() as stack:
                system = await self._system(stack, node)
                freed = round.step == Step.POWERED_OFF and await self._has_no_volumes(node)
                seen = seen._replace(power=system.power, volumes_freed=freed)
                decision = repair_steps.decide(node, round, policy, seen)
                if decision.call and self._is_due(node.key, decision.call, seen.now):
                    # This write fails unless we still lead and the Node is still as we judged it.
                    await fence_once(self._manager, node)
                    node = self._nodes.get(node.key) or node
                    self._sent[node.key] = decision.call, seen.now
                    type = "ForceOff" if decision.call == Call.POWER_OFF else "On"
                    log.warning("sending %s to the machine of %s", type, node.name)
                    self._manager.events.warning(node, "PowerSwitched", f"sending {type}")
                    await system.reset(type)
                    return 0
        except Conflict:
            raise
        except Error as error:
            hopeless = isinstance(error, redfish.Hopeless)
            seen = seen._replace(power="", error=str(error), hopeless=hopeless)
            decision = repair_steps.decide(node, round, policy, seen)
        await self._write(node, decision)
        return _LOCKOUT_SECONDS if seen.hopeless else _POLL_SECONDS

    def _is_due(self, key: Key, call: Call, now: datetime) -> bool:
        """A controller takes a while to do what it has accepted."""
        last, at = self._sent.get(key, (None, now))
        return last != call or not 0 <= (now - at).total_seconds() < _REPEAT_SECONDS

    async def _system(self, stack: AsyncExitStack, node: Node) -> redfish.System:
        options = self._options
        if not (address := node.metadata.annotations.get(BMC_ADDRESS)):
            raise redfish.Hopeless(f"it has no annotation {BMC_ADDRESS}")
        if rival := repair_steps.rival_claim(node, self._nodes):
            raise redfish.Hopeless(rival)
        if not options.redfish_secret:
            raise redfish.Hopeless("the service has no --redfish-secret")
        key = Key(pod_namespace() or self._client.namespace, options.redfish_secret)
        try:
            secret = await self._client.get(builtin.Secret, key)
        except NotFound:
            raise redfish.Hopeless(f"the Secret {key} does not exist") from None
        is_ours = partial(repair_steps.is_this_machine, node)
        opening = redfish.system_at(address, options.redfish_addresses, secret.data, is_ours)
        return await stack.enter_async_context(opening)

    async def _has_no_volumes(self, node: Node) -> bool:
        """Kubernetes deletes the Pods of a Node that is out of service, and then detaches."""
        pods = await self._client.list(builtin.Pod, fields=f"spec.nodeName={node.name}")
        attached = [it.spec.node_name for it in await self._client.list(_Attachment)]
        return node.name not in attached and not any(map(must_leave, pods))

    async def _remediate(
        self, node: Node, round: Round, policy: Remediation | None, seen: Seen
    ) -> None:
        client, way = self._client, repair_steps.way_of(round, policy)
        seen = seen._replace(remediation=await remediators.state(client, node, round.remediation))
        decision = repair_steps.decide(node, round, policy, seen)
        if decision.call == Call.CREATE_REMEDIATION:
            try:
                if not (way and way.template):
                    raise redfish.Hopeless("the ways of repair were edited")
                path, body = await remediators.prepare(client, node, way.template)
                # The path is recorded first, so that a new leader finds the object again.
                round = replace(round, remediation=path)
                decision = Decision(node.edited(annotations={REPAIR: round.encode()}))
                node = await self._write(node, decision)
                await remediators.create(client, node, path, body)
                return
            except Conflict:
                raise
            except Error as error:
                hopeless = isinstance(error, redfish.Hopeless)
                seen = seen._replace(error=str(error), hopeless=hopeless)
                decision = repair_steps.decide(node, round, policy, seen)
        await self._write(node, decision)
        if decision.call == Call.DELETE_REMEDIATION:
            timed_out = not rounds.is_well(node, policy)
            await remediators.delete(client, node, round.remediation, timed_out=timed_out)

    async def _write(self, node: Node, decision: Decision) -> Node:
        if not (patch := Change(Action.REPAIR, "", "", node, decision.node).patch()):
            return node
        written = await self._client.patch(node, patch)
        old, new, events = Round.of(node), Round.of(written), self._manager.events
        if old and not new:
            metrics.REPAIR_SECONDS.observe((datetime.now(UTC) - old.started).total_seconds())
            events.normal(node, "Repaired", "it has passed its probation")
        elif old and new and old.history != new.history:
            log.info("%s: %s: %s", node.name, new.step, new.note)
            record = events.warning if new.step == Step.QUARANTINED else events.normal
            record(node, new.step.value, new.note)
        return written
