"""The caches, and what follows from them: the plans, and each plan's tally."""

from collections.abc import Callable
from datetime import timedelta

from k8score import Key, Manager, Object, generation_changed, now, owner_keys, pod_namespace
from watchbill_storage.api.kinds import Claim, CronJob, Node, Pod, StorageClass
from watchbill_storage.api.names import Subject
from watchbill_storage.api.pie_probe import CLASS_LABEL, PieProbe
from watchbill_storage.decisions.results import Result, result_of
from watchbill_storage.decisions.selection import obstacle
from watchbill_storage.decisions.status import Tally
from watchbill_storage.decisions.suites import (
    Options,
    Plan,
    Target,
    from_flags,
    from_probe,
    plan_key,
)

_probe_keys = owner_keys(PieProbe)


def placement_changed(old: Node, new: Node) -> bool:
    return (old.metadata.labels, old.spec, old.deleting) != (
        new.metadata.labels,
        new.spec,
        new.deleting,
    )


def child_changed(old: Object, new: Object) -> bool:
    """Hides a CronJob's status, which changes at every run."""
    a, b = old.metadata, new.metadata
    return generation_changed(old, new) or (a.labels, a.annotations, a.owner_references) != (
        b.labels,
        b.annotations,
        b.owner_references,
    )


class Books:
    def __init__(self, manager: Manager, options: Options) -> None:
        self.options = options
        self.home = manager.settings.namespace or pod_namespace() or "default"
        """Where the probes from the flags run."""
        self.probes = manager.cache(PieProbe, optional=bool(options.monitoring_storage_class))
        self.nodes = manager.cache(Node)
        self.classes = manager.cache(StorageClass)
        self.cron_jobs = manager.cache(CronJob, labels=CLASS_LABEL)
        self.claims = manager.cache(Claim, labels=CLASS_LABEL)
        self.pods = manager.cache(Pod, labels=CLASS_LABEL)
        self.cron_jobs_of = self.cron_jobs.index(self.targets_of)
        flagged = (from_flags(options, self.home, it) for it in options.monitoring_storage_class)
        self.plans = {plan.key: plan for plan in flagged}
        self.on_tally: Callable[[Key], None] = lambda plan: None
        self.on_usable: Callable[[Key], None] = lambda target: None
        self._tallies: dict[Key, Tally] = {}
        self.probes.subscribe(self._probe_changed)
        self.classes.subscribe(self._class_changed)
        self.nodes.subscribe(self._node_changed)
        self.cron_jobs.subscribe(self._child_changed)
        self.claims.subscribe(self._child_changed)

    def targets_of(self, child: Object) -> list[Target]:
        """What a CronJob or claim is for. Labels are not proof: it needs our owner or our name."""
        subject, (namespace, name) = Subject.of(child.metadata), child.key
        if owners := _probe_keys(child):
            return [Target(owners[0], subject.node)]
        named = name in (subject.cron_job_name(), subject.claim_name())
        if named and (subject.probe or namespace == self.home):
            return [Target(plan_key(namespace, subject), subject.node)]
        return []

    def storage_class(self, plan: Plan) -> StorageClass | None:
        found = self.classes.get(Key("", plan.storage_class))
        return found if found and not found.deleting else None

    def selected(self, plan: Plan, name: str) -> Node | None:
        node = self.nodes.get(Key("", name))
        return node if node and plan.selects(node) else None

    def wants(self, plan: Plan, node: str) -> bool:
        """Whether the plan has this probe, be it running or not."""
        if plan.fault or not self.storage_class(plan):
            return False
        if not node:
            return not plan.spec.disable_provision_probe
        return not plan.spec.disable_mount_probes and bool(self.selected(plan, node))

    def skip(self, plan: Plan, name: str) -> str:
        """Why a wanted probe does not run; empty if it does."""
        if plan.spec.suspend:
            return "suspended"
        if node := self.nodes.get(Key("", name)):
            return obstacle(node, plan.spec.tolerations)
        return "" if self.tally(plan).usable else "no selected Node takes probe Pods"

    def holder(self, plan: Plan, node: str) -> Claim | CronJob | None:
        """Where a probe's result is kept. A new claim is a new volume, and so starts afresh."""
        subject = plan.subject(node)
        found: Claim | CronJob | None
        if subject.kind == "mount":
            found = self.claims.get(Key(plan.namespace, subject.claim_name()))
        else:
            found = self.cron_jobs.get(Key(plan.namespace, subject.cron_job_name()))
        return found if found and plan.owns(found) else None

    def result(self, plan: Plan, node: str) -> Result | None:
        return result_of(self.holder(plan, node))

    def tally(self, plan: Plan) -> Tally:
        """Counted in full at first use, and from then on one probe at a time."""
        if self.plans.get(plan.key) is not plan:
            return Tally()  # it was edited or deleted while the caller waited
        if plan.key not in self._tallies:
            tally = self._tallies[plan.key] = Tally()
            for name in [*(node.metadata.name for node in self.nodes), ""]:
                self._count(plan, name, tally)
        return self._tallies[plan.key]

    def recount(self, target: Target) -> None:
        if (tally := self._tallies.get(target.plan)) is None:
            return
        plan, had_usable = self.plans[target.plan], bool(tally.usable)
        self._count(plan, target.node, tally)
        if had_usable != bool(tally.usable):
            self._count(plan, "", tally)
            self.on_usable(Target(plan.key, "").key)
        self.on_tally(plan.key)

    def _count(self, plan: Plan, name: str, tally: Tally) -> None:
        tally.drop(name)
        node = self.selected(plan, name)
        if node and not obstacle(node, plan.spec.tolerations):
            tally.usable.add(name)
        else:
            tally.usable.discard(name)
        if self.wants(plan, name):
            stale_before = now() - timedelta(seconds=plan.fresh_seconds)
            tally.enter(name, self.skip(plan, name), self.result(plan, name), stale_before)

    def _probe_changed(self, old: PieProbe | None, new: PieProbe | None) -> None:
        if old and new and not generation_changed(old, new):
            return
        if old:
            self.plans.pop(old.key, None)
            self._tallies.pop(old.key, None)
        if new and not new.deleting:
            self.plans[new.key] = from_probe(new)

    def _class_changed(self, old: StorageClass | None, new: StorageClass | None) -> None:
        if old and new and old.deleting == new.deleting:
            return  # no probe is set up again, so a new tally would not learn which are blocked
        for storage_class in filter(None, (old, new)):
            for plan in self.plans_for(storage_class):
                self._tallies.pop(plan.key, None)

    def plans_for(self, storage_class: StorageClass) -> list[Plan]:
        return [it for it in self.plans.values() if it.storage_class == storage_class.metadata.name]

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if (node := new or old) and not (old and new and not placement_changed(old, new)):
            for key in list(self._tallies):
                self.recount(Target(key, node.metadata.name))

    def _child_changed(self, old: Object | None, new: Object | None) -> None:
        if self._tallies and not (old and new and not child_changed(old, new)):
            for target in {t for child in (old, new) if child for t in self.targets_of(child)}:
                self.recount(target)
