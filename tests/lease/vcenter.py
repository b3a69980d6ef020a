"""govmomi's simulator of a vCenter, what jobs do in it, and a proxy that can make it fail."""

import base64
import http.client
import json
import ssl
import time
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp
import trustme
from aiohttp import web
from pyVim.connect import SmartConnect
from pyVmomi import SoapStubAdapter, vim

from localkube.processes import free_port, running
from tests.harness import manifest, until
from tests.harness.go import go_program
from vcenter_client import Login
from vcenter_client.session import Session

VCENTER = "lease.watchbill.dev/v1alpha1/VCenter"


def finish(task):
    """pyVim's WaitForTask crashes on a task of the simulator that it finds still running."""
    while (info := task.info).state in ("queued", "running"):
        time.sleep(0.005)
    if info.error:
        raise info.error


@dataclass
class Simulator:
    server: str
    authority: Path
    process: object
    content: object

    def all(self, kind):
        view = self.content.viewManager.CreateContainerView(self.content.rootFolder, [kind], True)
        try:
            return {it.name: it for it in view.view}
        finally:
            view.Destroy()

    def sessions(self):
        return {it.key for it in self.content.sessionManager.sessionList}

    def manifests(self, server=None, **cleanup):
        """The Secret `login` and the VCenter `lab`."""
        login = {"username": "watchbill", "password": "secret"}
        spec = {"server": server or self.server, "secretName": "login", "cleanup": cleanup}
        return [
            manifest(
                "v1/Secret", "login", stringData=login | {"ca.crt": self.authority.read_text()}
            ),
            manifest(VCENTER, "lab", spec=spec),
        ]

    def create(self, name, *port_groups, folder=None, running=True):
        device, groups = vim.vm.device, self.all(vim.dvs.DistributedVirtualPortgroup)
        cards = []
        for group in map(groups.get, port_groups):
            switch = group.config.distributedVirtualSwitch.uuid
            port = vim.dvs.PortConnection(portgroupKey=group.key, switchUuid=switch)
            backing = device.VirtualEthernetCard.DistributedVirtualPortBackingInfo(port=port)
            card = device.VirtualVmxnet3(key=-1 - len(cards), backing=backing)
            cards.append(device.VirtualDeviceSpec(operation="add", device=card))
        files = vim.vm.FileInfo(vmPathName="[LocalDS_0]")
        config = vim.vm.ConfigSpec(name=name, guestId="otherGuest", files=files, deviceChange=cards)
        parent = self.all(vim.Datacenter)["DC0"].vmFolder
        if folder:
            parent = self.all(vim.Folder).get(folder) or parent.CreateFolder(folder)
        pool = self.all(vim.ClusterComputeResource)["DC0_C0"].resourcePool
        finish(task := parent.CreateVM_Task(config, pool))
        if running:
            finish(task.info.result.PowerOnVM_Task())
        return task.info.result

    def remove(self, name):
        machine = self.all(vim.VirtualMachine)[name]
        if machine.runtime.powerState == "poweredOn":
            finish(machine.PowerOffVM_Task())
        finish(machine.Destroy_Task())

    def on(self, port_group):
        """The names of its machines, read in one call, since the service may be removing some."""
        content, query = self.content, vim.PropertyCollector
        group = self.all(vim.dvs.DistributedVirtualPortgroup)[port_group]
        kind = vim.VirtualMachine
        view = content.viewManager.CreateContainerView(content.rootFolder, [kind], True)
        inside = query.TraversalSpec(type=vim.view.ContainerView, path="view")
        spec = query.FilterSpec(
            objectSet=[query.ObjectSpec(obj=view, skip=True, selectSet=[inside])],
            propSet=[query.PropertySpec(type=kind, pathSet=["name", "network"])],
        )
        found = content.propertyCollector.RetrieveProperties([spec])
        view.Destroy()
        machines = [{it.name: it.val for it in obj.propSet} for obj in found]
        return {it["name"] for it in machines if group in it.get("network", ())}

    def tag(self, machine, name, category=None):
        """Makes a tag of that name in a new category, and attaches it."""
        session = self._rest_session()
        spec = {"name": category or machine.name, "cardinality": "MULTIPLE"}
        category = self._rest("tagging/category", session, create_spec=spec)
        tag = self._rest(
            "tagging/tag", session, create_spec={"name": name, "category_id": category}
        )
        target = {"type": "VirtualMachine", "id": machine._moId}
        self._rest(f"tagging/tag-association/id:{tag}?~action=attach", session, object_id=target)

    def tagging(self, kind):
        """The names of every `tag` or `category`."""
        get = partial(self._rest, headers=self._rest_session(), method="GET")
        return {get(f"tagging/{kind}/id:{it}")["name"] for it in get(f"tagging/{kind}") or ()}

    def create_volume(self, name, cluster):
        owner = vim.cns.ContainerCluster(
            clusterType="KUBERNETES", clusterId=cluster, vSphereUser="u"
        )
        spec = vim.cns.VolumeCreateSpec(
            name=name,
            volumeType="BLOCK",
            datastores=list(self.all(vim.Datastore).values()),
            metadata=vim.cns.VolumeMetadata(containerCluster=owner),
            backingObjectDetails=vim.cns.BlockBackingDetails(capacityInMb=1),
        )
        self._volume_manager().Create([spec])  # pyvmomi cannot read the simulator's whole task

    def volumes(self):
        with closing(
            Session(Login(self.server, "watchbill", "secret", self.authority.read_text()))
        ) as session:
            session.time()
            return {it.name for it in session.volumes()}

    def _volume_manager(self):
        tls, (host, port) = (
            ssl.create_default_context(cafile=self.authority),
            self.server.split(":"),
        )
        stub = SoapStubAdapter(
            host, int(port), path="/vsanHealth", version="vsan.version.version12", sslContext=tls
        )
        stub.cookie = self.content.rootFolder._stub.cookie
        return vim.cns.VolumeManager("cns-volume-manager", stub)

    def _rest_session(self):
        basic = {"Authorization": "Basic " + base64.b64encode(b"watchbill:secret").decode()}
        return {"vmware-api-session-id": self._rest("session", basic)}

    def _rest(self, path, headers, method="POST", **body):
        tls = ssl.create_default_context(cafile=self.authority)
        with closing(http.client.HTTPSConnection(self.server, context=tls)) as connection:
            connection.request(method, f"/rest/com/vmware/cis/{path}", json.dumps(body), headers)
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            return json.loads(reply.read() or "{}").get("value")


@asynccontextmanager
async def simulated_vcenter(folder, port_groups, machines=0):
    authority, port, log = trustme.CA(), free_port(), folder / "vcenter.log"
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls")
    (files := folder / "datastores").mkdir()
    argv = ["env", f"TMPDIR={files}", await go_program("vcenter"), f"-listen=127.0.0.1:{port}"]
    argv += [f"-certificate={folder}/tls", f"-port-groups={port_groups}", f"-machines={machines}"]
    async with running(argv, log=log, grace=0) as process:
        await until(lambda: "serving on" in log.read_text() or process.returncode, 1200)
        assert process.returncode is None, log.read_text()
        tls = ssl.create_default_context(cafile=folder / "ca.pem")
        login = {"user": "watchbill", "pwd": "secret", "sslContext": tls}
        content = SmartConnect(host="127.0.0.1", port=port, **login).RetrieveContent()
        yield Simulator(f"127.0.0.1:{port}", folder / "ca.pem", process, content)


class Proxy:
    """`intercept(request, body, forward)` answers in the simulator's place, if it is set."""

    def __init__(self):
        self.server = f"127.0.0.1:{free_port()}"
        self.intercept = None
        self.on_forward = lambda body: None


@asynccontextmanager
async def proxied(simulator):
    proxy, trust = Proxy(), ssl.create_default_context(cafile=simulator.authority)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(simulator.authority.with_name("tls"))

    async def handle(request):
        body = await request.text()

        async def forward():
            proxy.on_forward(body)
            url = f"https://{simulator.server}{request.path_qs}"
            async with client.request(
                request.method, url, data=body, headers=request.headers, ssl=trust
            ) as reply:
                kept = {
                    k: v for k, v in reply.headers.items() if k in ("Set-Cookie", "Content-Type")
                }
                return web.Response(status=reply.status, body=await reply.read(), headers=kept)

        return await (proxy.intercept(request, body, forward) if proxy.intercept else forward())

    runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(proxy.server.split(":")[1]), ssl_context=tls).start()
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as client:
        try:
            yield proxy
        finally:
            await runner.cleanup()
