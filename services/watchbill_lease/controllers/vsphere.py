"""Reads a vCenter with pyvmomi. Every call blocks, and importing this module is slow."""

import http.client
import ssl
from contextlib import suppress
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

import pyVmomi
from yarl import URL

from k8score import Error
from watchbill_lease.decisions.hardware import Hardware, Host, HostCluster

_library: Any = pyVmomi  # it makes its types at run time
vim, vmodl = _library.vim, _library.vmodl

# That of vSphere 6.5. Asking the server for its own would be a call without a time limit.
_API_VERSION = "vim.version.version11"
_CALL_SECONDS, _PAGE = 20, 1000
_PROPERTIES = {
    "ManagedEntity": ["name", "parent"],
    "ClusterComputeResource": ["host", "datastore", "network"],
    "HostSystem": [
        "summary.hardware.numCpuThreads",
        "summary.hardware.memorySize",
        "runtime.connectionState",
        "runtime.inMaintenanceMode",
    ],
    "Datastore": ["summary.capacity"],
    "DistributedVirtualPortgroup": ["config.defaultPortConfig", "config.uplink", "tag"],
}
_KINDS = ("Folder", "Datacenter", "ComputeResource", "HostSystem", "Datastore", "Network")
_FAILURES = (OSError, ValueError, ExpatError, http.client.HTTPException, vmodl.MethodFault)

_Objects = dict[Any, dict[str, Any]]


class LoginRefused(Error):
    """Trying the same password again would in the end lock the account."""


class Login(NamedTuple):
    server: str
    username: str
    password: str
    authority: str = ""
    insecure: bool = False

    def __repr__(self) -> str:
        return f"Login({self.username}@{self.server})"


class Session:
    """One login, which is kept between reads. Use it from one thread at a time."""

    def __init__(self, login: Login) -> None:
        self.login = login
        self._content: Any = None

    def read(self) -> Hardware:
        """Raises LoginRefused, or Error."""
        try:
            if self._content:
                with suppress(vim.fault.NotAuthenticated):  # the session has expired
                    return self._read()
            self._log_in()
            return self._read()
        except vim.fault.InvalidLogin:
            raise LoginRefused(f"{self.login.server} refuses the username or password") from None
        except _FAILURES as error:
            cause = getattr(error, "msg", None) or str(error) or type(error).__name__
            raise Error(f"cannot read {self.login.server}: {cause}") from None

    def close(self) -> None:
        content, self._content = self._content, None
        if content:
            with suppress(*_FAILURES):
                content.sessionManager.Logout()

    def _log_in(self) -> None:
        login, self._content = self.login, None
        context = ssl.create_default_context(cadata=login.authority or None)
        # The certificates that a vCenter makes for itself lack what the strict checks demand.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if login.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        url = URL(f"https://{login.server}")
        stub = _library.SoapStubAdapter(
            host=url.host,
            port=url.port,
            version=_API_VERSION,
            sslContext=context,
            httpConnectionTimeout=_CALL_SECONDS,
        )
        content = vim.ServiceInstance("ServiceInstance", stub).RetrieveContent()
        content.sessionManager.Login(login.username, login.password)
        self._content = content

    def _read(self) -> Hardware:
        objects = self._retrieve()
        clusters = {
            _path(objects, cluster): _cluster(objects, cluster)
            for cluster in objects
            if isinstance(cluster, vim.ClusterComputeResource)
        }
        return Hardware(self.login.server, self._content.about.version, clusters)

    def _retrieve(self) -> _Objects:
        """All that we need, in pages, with no call for each object."""
        content, query = self._content, vmodl.query.PropertyCollector
        kinds = [getattr(vim, kind) for kind in _KINDS]
        view = content.viewManager.CreateContainerView(content.rootFolder, kinds, True)
        try:
            inside = query.TraversalSpec(type=vim.view.ContainerView, path="view")
            wanted = query.FilterSpec(
                objectSet=[query.ObjectSpec(obj=view, skip=True, selectSet=[inside])],
                propSet=[
                    query.PropertySpec(type=getattr(vim, kind), pathSet=paths)
                    for kind, paths in _PROPERTIES.items()
                ],
            )
            collector, objects = content.propertyCollector, _Objects()
            page = collector.RetrievePropertiesEx([wanted], query.RetrieveOptions(maxObjects=_PAGE))
            while page:
                for found in page.objects:
                    for missing in found.missingSet:
                        raise missing.fault  # half an object would look like drift
                    objects.setdefault(found.obj, {}).update(
                        (it.name, it.val) for it in found.propSet
                    )
                page = page.token and collector.ContinueRetrievePropertiesEx(page.token)
            return objects
        finally:
            with suppress(*_FAILURES):
                view.Destroy()


def _ancestry(objects: _Objects, obj: Any) -> list[Any]:
    """From the object up. The root folder is not among the objects, and is no part of a path."""
    return [obj, *_ancestry(objects, objects[obj].get("parent"))] if obj in objects else []


def _path(objects: _Objects, obj: Any) -> str:
    named = [it for it in _ancestry(objects, obj) if objects[it].get("parent")]
    return "".join(f"/{objects[it]['name']}" for it in reversed(named))


def _cluster(objects: _Objects, cluster: Any) -> HostCluster:
    def members(name: str) -> list[Any]:
        return [it for it in objects[cluster].get(name, ()) if it in objects]

    datacenters = [it for it in _ancestry(objects, cluster) if isinstance(it, vim.Datacenter)]
    networks = [objects[it] for it in members("network")]
    return HostCluster(
        datacenter=objects[datacenters[0]]["name"] if datacenters else "",
        hosts=tuple(_host(objects[it]) for it in members("host")),
        datastores={
            _path(objects, it): objects[it].get("summary.capacity", 0)
            for it in members("datastore")
        },
        port_groups={it["name"]: _vlan(it) for it in networks if not _is_uplink(it)},
    )


def _host(properties: dict[str, Any]) -> Host:
    connected = properties.get("runtime.connectionState") == "connected"
    return Host(
        threads=properties.get("summary.hardware.numCpuThreads", 0),
        memory_bytes=properties.get("summary.hardware.memorySize", 0),
        usable=connected and not properties.get("runtime.inMaintenanceMode"),
    )


def _is_uplink(properties: dict[str, Any]) -> bool:
    tags = [tag.key for tag in properties.get("tag", ())]
    return bool(properties.get("config.uplink")) or "SYSTEM/DVS.UPLINKPG" in tags


def _vlan(properties: dict[str, Any]) -> str | None:
    setting = getattr(properties.get("config.defaultPortConfig"), "vlan", None)
    id = getattr(setting, "vlanId", None)
    return str(int(id)) if isinstance(id, int) else None  # a trunk has a list of ranges
