"""A stand-in for a management controller, written from the Redfish specification.

The end-to-end tier runs sushy-tools' emulator instead. This one can be told to misbehave.
"""

import uuid
from contextlib import asynccontextmanager

from aiohttp import web

from localkube.processes import free_port
from tests.harness import manifest
from tests.nodes.objects import ailment, node

ADDRESS, REPAIR = "watchbill.dev/redfish-address", "watchbill.dev/repair"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
GROUP = "remediation.test.watchbill.dev"
VALUES = {
    "repair": {
        "enabled": True,
        "redfish": {"secretName": "redfish", "addresses": ["127.0.0.1/32"]},
        "remediationGroups": [GROUP],
    }
}
FLAGS = ("--max-repairs=1", "--redfish-secret=redfish", "--redfish-addresses=127.0.0.1/32")
SECRET = manifest(
    "v1/Secret", "redfish", stringData={"username": "u", "password": "pa55\n", "insecure": "true"}
)
LOGIN = {"Authorization": "Basic dTpwYTU1"}  # u:pa55
READY, DOWN = ailment("Ready", "True"), ailment("Ready", "Unknown")


def repairing(*ways, **repair):
    return {
        "conditions": [{"type": "Ready", "status": "Unknown", "for": "0s"}],
        "minInterval": "0s",
        "repair": {"ways": list(ways or [{"redfish": {}}]), "probation": "1s", **repair},
    }


def uuid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def machine(name, address):
    obj = node(name, conditions=[READY])
    obj["metadata"]["annotations"] = {ADDRESS: address}
    obj["status"]["nodeInfo"] = {"systemUUID": uuid_of(name)}
    return obj


class Controller:
    def __init__(self, names, port):
        self.url = f"http://127.0.0.1:{port}"
        self.power = dict.fromkeys(names, "On")
        self.resets, self.calls = [], 0
        self.intercept = self.on_reset = None

    async def handle(self, request):
        self.calls += 1
        if request.headers.get("Authorization") != LOGIN["Authorization"]:
            return web.Response(status=401)
        return await (
            self.intercept(request, self.answer) if self.intercept else self.answer(request)
        )

    async def answer(self, request):
        root, names = "/redfish/v1/Systems", list(self.power)
        if request.path == root:  # one system a page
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
        return web.json_response(system)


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
