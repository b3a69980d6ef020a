"""The chart's admission policies hold an author to their own rights."""

from functools import partial
from itertools import count

import pytest

from tests import harness
from tests.harness import KubeError, until
from tests.harness.api import Kube
from tests.lease.objects import RESOURCE, resource
from tests.lease.vcenter import VCENTER
from tests.monitoring.controllers.test_identity import account, api_for, rule

VALUES = {"vcenterSecrets": ["default/login"], "cleanupJobNamespaces": ["default"]}


@pytest.fixture(scope="module")
def plane(own_plane, session_loop):
    """The chart needs other values."""
    session_loop.run_until_complete(harness.install(own_plane, "lease", VALUES))
    return own_plane


async def until_refused(author, named, missing_right):
    """A new policy takes a moment."""
    names = map(str, count())

    async def is_refused():
        try:
            await author.create(named(next(names)))
        except KubeError as error:
            return f"you may not {missing_right}" in str(error)

    await until(is_refused)


async def test_a_vcenter_may_name_only_a_secret_that_its_author_may_read(plane, kube):
    writes = rule("create patch", "vcenters", "lease.watchbill.dev")
    token = await account(kube, writes, rule("get", "secrets", resourceNames=["own"]))

    def vcenter(name, **spec):
        return harness.manifest(VCENTER, name, spec={"server": "127.0.0.1:1", **spec})

    async with api_for(plane, token) as api:
        author = Kube(api, kube.namespace)
        await author.create(vcenter("a")), await author.create(vcenter("b", secretName="own"))
        await kube.create(vcenter("theirs", secretName="login"))
        await until_refused(author, partial(vcenter, secretName="login"), "get the Secret login")
        with pytest.raises(KubeError, match="you may not get the Secret login"):
            await author.create(vcenter("c", secretName="login"))
        with pytest.raises(KubeError, match="you may not get the Secret login"):
            await author.patch(VCENTER, "theirs", {"spec": {"server": "127.0.0.1:2"}})


async def test_a_resource_may_describe_a_job_only_if_its_author_may_create_one(plane, kube):
    token = await account(kube, rule("create patch", "resources", "lease.watchbill.dev"))
    cleanup = {"jobTemplate": {"spec": {}}}
    await kube.create(resource("theirs", cleanup=cleanup))
    async with api_for(plane, token) as api:
        author = Kube(api, kube.namespace)
        await until_refused(author, partial(resource, cleanup=cleanup), "create Jobs")
        await author.create(resource("plain", cleanup={}))
        await author.patch(RESOURCE, "theirs", {"spec": {"noSchedule": True}})
        with pytest.raises(KubeError, match="you may not create Jobs"):
            await author.patch(RESOURCE, "theirs", {"spec": {"data": {"BASH_ENV": "x"}}})
