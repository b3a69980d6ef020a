"""What the workloads share."""

import asyncio

from tests.harness import until


class Workload:
    service: str
    values = {}
    """For the chart."""
    needs_postgres = False

    def __init__(self, kube, folder):
        self.kube = kube
        self.folder = folder
        self.remembered = {}

    async def prepare(self, stack):
        """Sets up what must exist before the chart is installed."""

    def flags(self, port):
        """For `serve`. A service with a server of its own puts that on `port`."""
        return [f"--namespace={self.kube.namespace}"]

    async def begin(self, replica):
        """Creates objects, and waits until the release has done its work on them."""
        raise NotImplementedError

    async def advance(self, replica):
        """Has one more piece of work done, which comes out right only if the past is known."""
        raise NotImplementedError

    async def facts(self, replica):
        """All that an upgrade must leave as it is, by name. Later work may add to it."""
        raise NotImplementedError

    async def remember(self, replica):
        """The release may still be summing up its history, so the facts must first stand still."""

        async def stand_still():
            self.remembered = await self.facts(replica)
            await asyncio.sleep(1)
            return await self.facts(replica) == self.remembered

        await until(stand_still)
        assert self.remembered

    async def expect_unchanged(self, replica):
        facts = await self.facts(replica)
        changed = {
            name: (was, facts.get(name))
            for name, was in self.remembered.items()
            if facts.get(name) != was
        }
        assert not changed, changed

    async def until_status(self, kind, name, **wanted):
        async def reached():
            obj = await self.kube.get(kind, name)
            assert wanted.items() <= obj["status"].items(), obj["status"]
            return obj

        return await until(reached)


async def generations(kube, *kinds):
    """An object that is made again gets another uid, and one that is rolled another generation."""
    return {
        f"{kind} {it['metadata']['namespace']}/{it['metadata']['name']}": (
            it["metadata"]["uid"],
            it["metadata"].get("generation"),
        )
        for kind in kinds
        for it in await kube.list(kind)
    }
