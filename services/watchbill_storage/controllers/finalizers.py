"""The finalizers that keep a Node or a class until its probes from the flags are gone."""

from k8score import ApiError, Key, Manager, Object, Terminal, Watch, add_finalizer, remove_finalizer
from watchbill_storage.api.kinds import CronJob, Node, StorageClass
from watchbill_storage.api.pie_probe import CLASS_FINALIZER, NODE_FINALIZER
from watchbill_storage.controllers.state import Books, child_changed, placement_changed
from watchbill_storage.decisions.status import retention
from watchbill_storage.decisions.suites import Target


def add_holds(manager: Manager, books: Books) -> None:
    flagged = [plan for plan in books.plans.values() if not plan.owner]

    def targets(cron_job: CronJob) -> list[Target]:
        if cron_job.metadata.owner_references:
            return []
        return [target for target in books.targets_of(cron_job) if not target.plan.namespace]

    def nodes(cron_job: CronJob) -> list[Key]:
        return [Key("", target.node) for target in targets(cron_job)]

    def classes(cron_job: CronJob) -> list[Key]:
        return [target.plan for target in targets(cron_job)]

    on_node, of_class = books.cron_jobs.index(nodes), books.cron_jobs.index(classes)

    async def hold(obj: Object, finalizer: str, *, wanted: bool, in_use: bool) -> None:
        try:
            if wanted and not obj.deleting:
                await add_finalizer(manager.client, obj, finalizer)
            elif not in_use:
                await remove_finalizer(manager.client, obj, finalizer)
        except ApiError as error:
            if error.status != 403 or flagged:
                raise
            # Without probes from the flags, the chart gives no right to write these.
            message = f"{finalizer} is left over: run `watchbill storage cleanup --leftovers`"
            raise Terminal("FinalizerLeftOver", message) from error

    async def hold_node(node: Node) -> None:
        wanted = any(plan.selects(node) for plan in flagged)
        await hold(node, NODE_FINALIZER, wanted=wanted, in_use=bool(on_node[node.key]))

    async def hold_class(it: StorageClass) -> None:
        plan = books.plans.get(it.key)
        if plan and CLASS_FINALIZER not in it.metadata.finalizers and (text := retention(plan, it)):
            manager.events.warning(it, "ReclaimPolicyRetain", text)
        await hold(it, CLASS_FINALIZER, wanted=bool(plan), in_use=bool(of_class[it.key]))

    def node_changed(old: Node, new: Node) -> bool:
        return placement_changed(old, new) or old.metadata.finalizers != new.metadata.finalizers

    for_nodes, for_classes = (Watch(books.cron_jobs, it, child_changed) for it in (nodes, classes))
    manager.controller("node", books.nodes, hold_node, watches=[for_nodes], changed=node_changed)
    manager.controller("storageclass", books.classes, hold_class, watches=[for_classes], workers=2)
