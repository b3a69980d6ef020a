"""Rules change, some for the worse, and parts of the stacks are deleted."""

from tests.faults.arena import require
from tests.faults.workloads.workload import Workload
from tests.harness import manifest
from tests.monitoring import objects as monitoring


class Monitoring(Workload):
    group = "monitoring.watchbill.dev"
    spoilable = monitoring.MONITOR, "paused"
    BAD = "groups: [{name: broken, rules: [{alert: A, expr: 'sum('}]}]"

    async def setup(self):
        data = monitoring.encoded({"value": monitoring.kubeconfig()})
        await self.kube.create(manifest("v1/Secret", "admin", data=data))
        idle = {"replicas": 0}
        for name in "ab":
            await self.kube.create(monitoring.monitor(name, kubeStateMetrics=idle))

    def flags(self, folder):
        return []

    def sample(self, name):
        return monitoring.monitor(name, kubeStateMetrics={"replicas": 0})

    def is_served(self, monitor):
        return "Reconciled" in [it["reason"] for it in monitor["status"]["conditions"]]

    async def churn(self):
        name = self.rng.choice("ab")
        if self.rng.random() < 0.3:
            await self.kube.delete(
                self.rng.choice(["v1/Service", "v1/ConfigMap"]), f"{name}-prometheus"
            )
            return
        rules = self.rng.choice(
            [self.BAD, monitoring.RULES.replace("mine", f"g{self.rng.random()}")]
        )
        await self.kube.patch(
            monitoring.MONITOR, name, {"spec": {"monitoring": {"customRules": rules}}}
        )

    def watchers(self):
        return [
            self.follow(monitoring.STATEFUL_SET, self.check_no_roll),
            self.follow("v1/ConfigMap", self.check_valid),
        ]

    def check_no_roll(self, workloads, old, new):
        generations = {it["metadata"]["generation"] for it in workloads.values()}
        require(generations <= {1}, "a needless roll")

    def check_valid(self, configs, old, new):
        require("broken" not in str(new), "invalid rules were written")

    async def check_converged(self):
        for obj in await self.kube.list(monitoring.MONITOR):
            name, rules = (
                f"{obj['metadata']['name']}-prometheus",
                obj["spec"].get("monitoring", {}).get("customRules"),
            )
            assert obj["status"]["observedGeneration"] == obj["metadata"]["generation"]
            await self.kube.get("v1/Service", name)
            files = (await self.kube.get("v1/ConfigMap", name))["data"]
            assert rules in (self.BAD, files.get("rules-custom.yaml"))
