"""A stand-in for a management controller, written from the Redfish specification.

The end-to-end tier runs sushy-tools' emulator instead. This one can be told to misbehave.
"""

import json
import uuid
from contextlib import asynccontextmanager

from aiohttp import web

from localkube.processes import free_port
from tests.harness import manifest
from tests.nodes.objects import ailment, labels_of, node, template

ADDRESS, REPAIR = "watchbill.dev/redfish-address", "watchbill.dev/repair"
EXEMPT_UNTIL = "watchbill.dev/exempt-until"
SERIAL = "node-restriction.kubernetes.io/serial-number"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
GROUP, METAL3 = "remediation.test.watchbill.dev", "infrastructure.cluster.x-k8s.io"
VALUES = {
    "repair": {
        "enabled": True,
        "redfish": {"secretName": "redfish", "addresses": ["127.0.0.1/32"]},
        "remediationGroups": [GROUP, METAL3],
    }
}
FLAGS = ("--max-repairs=1", "--redfish-secret=redfish", "--redfish-addresses=127.0.0.1/32")
IMPATIENT = """
from watchbill_nodes.controllers import machines, node_template, power_cycle, repair
machines._FIRST_PAUSE = machines._LONGEST_PAUSE = node_template._RECHECK_A_FAILURE_SECONDS = 1
power_cycle._STAYS_ON_SECONDS = 3
power_cycle.POLL_SECONDS = repair.POLL_SECONDS = 0.2
"""
"""A prelude that shortens the service's waits."""
SECRET = manifest(
    "v1/Secret", "redfish", stringData={"username": "u", "password": "pa55\n", "insecure": "true"}
)
LOGIN = {"Authorization": "Basic dTpwYTU1"}  # u:pa55
READY, DOWN = ailment("Ready", "True"), ailment("Ready", "Unknown")


def repairing(*methods, **repair):
    return {
        "conditions": [{"type": "Ready", "status": "Unknown", "for": "0s"}],
        "minInterval": "0s",
        "repair": {"ways": list(methods or [{"redfish": {}}]), "probation": "1s", **repair},
    }


def uuid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def machine(name, address, labels=None, **options):
    obj = node(name, labels, conditions=[READY], **options)
    obj["metadata"]["annotations"] = {ADDRESS: address}
    obj["status"]["nodeInfo"] = {"systemUUID": uuid_of(name)}
    return obj


async def fall_ill(fleet, *methods, **repair):
    """The Node a gets a role, and dies."""
    policy = repairing(*methods, **repair)
    await fleet.add(template("db", 1, labels={"pool": "db"}, remediation=policy))
    await fleet.settled("db")
    await fleet.report("a", DOWN)


async def run_slow_pod(fleet, on="a"):
    """It may be evicted, and with no kubelet it never ends."""
    evictable = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    await fleet.run_pod("p", on, annotations=evictable)


def repair_of(obj):
    return json.loads(obj["metadata"].get("annotations", {}).get(REPAIR, "{}"))


async def reaches(fleet, step, note="", name="a"):
    """Waits until that Node's repair is in this step with this in its note, and returns it."""

    def has_reached(obj):
        assert labels_of(obj).get(REPAIR) == step, repair_of(obj)
        assert note in repair_of(obj)["note"]
        return True

    return repair_of(await fleet.until_node(name, has_reached))


class Controller:
    def __init__(self, names, port):
        self.url = f"http://127.0.0.1:{port}"
        self.power = dict.fromkeys(names, "On")
        self.resets, self.calls = [], 0
        self.intercept = self.on_reset = None
        self.login = LOGIN["Authorization"]
        self.fields = {}
        """By name: what a system reports beside, or in place of, the usual."""

    async def handle(self, request):
        self.calls += 1
        if request.headers.get("Authorization") != self.login:
            return web.Response(status=401)
        return await (
            self.intercept(request, self.answer) if self.intercept else self.answer(request)
        )

    async def answer(self, request):
        root, names = "/redfish/v1/Systems", list(self.power)
        if request.path.rstrip("/") == root:  # one system a page
            index = int(request.query.get("$skip", 0))
            page = {"Members": [{"@odata.id": f"{root}/{names[index]}"}]}
            more = {"Members@odata.nextLink": f"{root}?$skip={index + 1}"}
            return web.json_response(page | (more if names[index + 1 :] else {}))
        name = request.path.split("/")[4]
        if request.method == "POST":
            type = (await request.json())["ResetType"]
            if self.on_reset:
                await self.on_reset(name, type)
            self.power[name] = {"ForceOff": "Off", "On": "On"}[type]
            self.resets.append((name, type))
            return web.Response(status=204)
        action = {"#ComputerSystem.Reset": {"target": f"{root}/{name}/Actions/Reset"}}
        system = {"UUID": uuid_of(name), "PowerState": self.power[name], "Actions": action}
        return web.json_response(system | self.fields.get(name, {}))


@asynccontextmanager
async def management_controller(names):
    controller = Controller(names, port := free_port())
    runner = web.ServerRunner(web.Server(controller.handle, access_log=None), shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield controller
    finally:
        await runner.cleanup()
