"""Canary's workload again, for two shards that keep their history in PostgreSQL."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg

from tests.canary import servers
from tests.faults.arena import Violation
from tests.faults.workloads.canary import Canary

_STEADY = [f"steady-{number}" for number in range(8)]  # so that both shards have some


async def end_the_database_sessions(arena, leader, standby):
    connection = await asyncpg.connect(arena.workload.database)
    ended = []
    for _ in range(arena.rng.choice([1, 15])):
        ended += await connection.fetch(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'"
        )
        await asyncio.sleep(0.1)
    await connection.close()
    return bool(ended)


class Shards(Canary):
    service = "canary"
    values = {"sharded": True, "replicaCount": 2, "history": {"postgres": {"secretName": "db"}}}
    alone = sharded = True
    faults = {end_the_database_sessions: 10}

    @asynccontextmanager
    async def surroundings(self):
        async with servers.postgres_at_a_url() as self.database:
            yield

    async def setup(self):
        await super().setup()
        for name in _STEADY:
            await self.kube.create(self.canary(name))

    def flags(self, folder):
        return [*super().flags(folder), "--sharded", f"--db={self.database}"]

    async def check_at_rest(self):
        """Each Canary has one runner, which visits once a second."""
        for _ in range(10):
            before = self.visits.copy()
            await asyncio.sleep(4)
            visits = [self.visits[name] - before[name] for name in _STEADY]
            if all(3 <= it <= 5 for it in visits):
                return
        raise Violation(f"{visits} runs in 4 s")
