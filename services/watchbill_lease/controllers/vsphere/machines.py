"""Reads virtual machines: all of them, those on one port group, or one."""

from collections.abc import Collection
from functools import cache, partial
from typing import Any

from k8score import Error
from watchbill_lease.controllers.vsphere.properties import (
    NAMED,
    Objects,
    Properties,
    ancestry,
    as_typed,
    merged,
    of_all,
    of_these,
    path_of,
    vim,
    vmodl,
)
from watchbill_lease.decisions.hardware import Machine

_KIND = "VirtualMachine"
_COMMON = ["name", "parent", "network", "runtime.host", "runtime.powerState", "config.template"]
_SIZE = ["config.hardware.numCPU", "config.hardware.memoryMB"]
_IDENTITY = ["config.instanceUuid", "config.createDate"]
_SURROUNDINGS = ("Folder", "Datacenter", "ComputeResource", "HostSystem", "Network")


def all_machines(content: Any, objects: Objects) -> list[Machine]:
    """With their sizes, but not their ages."""
    describe = _Describer(objects)
    return [describe(*found) for found in of_all(content, [_KIND], {_KIND: _COMMON + _SIZE})]


def machines_on(
    content: Any, port_group: str, clusters: Collection[str]
) -> tuple[list[Machine], list[str]]:
    """Those on the port group that these clusters know by that name, and all folders' paths."""
    wanted = {**NAMED, "ClusterComputeResource": ["network"]}
    objects = merged(of_all(content, _SURROUNDINGS, wanted))
    paths = {path_of(objects, it): it for it in objects if not isinstance(it, vim.Network)}
    if unknown := sorted(set(clusters) - paths.keys()):
        raise Error(f"the vCenter has no cluster {unknown[0]}")
    reached = {it for path in clusters for it in objects[paths[path]].get("network", ())}
    groups = {it for it in reached if it in objects and objects[it]["name"] == port_group}
    # Asking the port group for its machines would be cheaper, but the simulator has no answer.
    attached = [
        machine
        for machine, found in of_all(content, [_KIND], {_KIND: ["network"]})
        if not groups.isdisjoint(found.get("network", ()))
    ]
    folders = [as_typed(path) for path, it in paths.items() if isinstance(it, vim.Folder)]
    try:
        return _in_detail(content, attached), folders
    except vmodl.fault.ManagedObjectNotFound:  # one has just been removed
        return [it for obj in attached if (it := one_machine(content, obj))], folders


def one_machine(content: Any, machine: Any) -> Machine | None:
    try:
        return next(iter(_in_detail(content, [machine])), None)
    except vmodl.fault.ManagedObjectNotFound as error:
        if error.obj != machine:
            raise
        return None


def _in_detail(content: Any, machines: list[Any]) -> list[Machine]:
    found = of_these(content, machines, {_KIND: _COMMON + _IDENTITY})
    near = {
        obj
        for it in found.values()
        for obj in (it.get("parent"), it.get("runtime.host"), *it.get("network", ()))
    }
    objects = Objects()
    while near := near - {None, *objects}:
        level = of_these(content, near, NAMED)
        if near - level.keys():
            raise Error("a machine's folder, host or network cannot be read")
        objects |= level
        near = {it.get("parent") for it in level.values()}
    describe = _Describer(objects)
    return [describe(*it) for it in found.items()]


class _Describer:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._path = cache(partial(path_of, objects))
        self._ids = cache(lambda folder: tuple(it._moId for it in ancestry(objects, folder)))

    def __call__(self, machine: Any, found: Properties) -> Machine:
        objects, folder = self._objects, found.get("parent")
        networks = [objects[it]["name"] for it in found.get("network", ()) if it in objects]
        return Machine(
            id=machine._moId,
            uuid=found.get("config.instanceUuid", ""),
            name=as_typed(found.get("name", "")),
            folder=as_typed(self._path(folder)),
            folder_ids=self._ids(folder),
            cluster=self._path(objects.get(found.get("runtime.host"), {}).get("parent")),
            port_groups=tuple(networks),
            created=found.get("config.createDate"),
            template=bool(found.get("config.template")),
            running=found.get("runtime.powerState") == "poweredOn",
            vcpus=int(found.get("config.hardware.numCPU", 0)),
            memory_mb=int(found.get("config.hardware.memoryMB", 0)),
        )
