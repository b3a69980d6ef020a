"""Lease's views in the console."""

from dataclasses import dataclass
from datetime import datetime

from k8score import Client, Error, now
from k8score.units import format_duration
from viewkit import (
    Act,
    Block,
    Cell,
    Facts,
    Field,
    Link,
    Meter,
    Moment,
    Need,
    Note,
    Place,
    Span,
    State,
    Timeline,
    Tone,
    counted,
    gone,
)
from watchbill_lease.api import FAILED, FULFILLED, GATED
from watchbill_lease.controllers.accounting import stored_history
from watchbill_lease.planning.usage import Totals, usage_record_of
from watchbill_lease.scheduler.annotations import granted_at
from watchbill_lease.scheduler.capacity import availability_of
from watchbill_lease.scheduler.reasons import why_waiting
from watchbill_lease.scheduler.state import NamespaceState, dirty_networks
from watchbill_lease.vsphere.decisions.evidence import record_of
from watchbill_lease_cli.console_parts import Named, cordoning, gates
from watchbill_lease_cli.console_resources import ResourceViews
from watchbill_lease_cli.explain import findings
from watchbill_lease_cli.listings import state_of
from watchbill_lease_cli.snapshot import estimate, snapshot, snapshots

_LANES, _SPANS = 6, 24
_TONES: dict[str, Tone] = {FULFILLED: "healthy", FAILED: "unhealthy"}


async def load(client: Client, namespace: str) -> "LeaseViews":
    return LeaseViews(client, await snapshots(client, namespace))


@dataclass
class LeaseViews:
    client: Client
    states: dict[str, NamespaceState]

    def __post_init__(self) -> None:
        self.pools, self.holders = dict[str, Named](), dict[str, Named]()
        self.waiters, self.dirty = dict[str, Named](), dict[str, Named]()
        self.failed, self.resources = dict[str, Named](), ResourceViews(self.states)
        for namespace, state in self.states.items():
            grants = state.holdings.grants
            queue = state.queue.in_order(0, len(state.queue.by_name))
            for found, names in (
                (self.pools, _closed_first(state)),
                (self.holders, sorted(grants, key=lambda it: (_order(grants[it].ends_at), it))),
                (self.waiters, [it.name for it in queue]),
                (self.dirty, dirty_networks(state)),
                (self.failed, [name for name, it in state.leases.items() if it.phase == FAILED]),
            ):
                found.update({f"{namespace}/{it}": Named(namespace, it, state) for it in names})

    def summary(self) -> str:
        pools = counted(len(self.pools), "Pool")
        if self.resources.every:
            pools += f", {counted(len(self.resources.every), 'Resource')}"
        return f"{pools}, {len(self.holders):,} holding, {len(self.waiters):,} waiting"

    def needs(self) -> list[Need]:
        found = self.resources.needs()
        for it in self.dirty.values():
            if why := it.state.used[it.name].quarantine:
                network = Link(f"Network {it.name}", "lease", search=it.name)
                step = ["Remove what is left on it, and then", *_cleaning_acts(it)]
                found.append(Need(State("unhealthy", "Quarantined"), network, why, step))
        for it in self.pools.values():
            offer, subject = it.state.inventory.offers[it.name], it.link("Pool", f"Pool {it.name}")
            free, conditions = it.state.free(), it.pool.status.conditions if it.pool.status else ()
            if any((each.type, each.status) == (GATED, "True") for each in conditions):
                step = ["It opens when this passes:", *gates(it, it.pool.spec)]
                found.append(Need(State("warning", "Closed"), subject, free.closed(offer), step))
            if availability_of(offer, free).overdrawn:
                cause, advice = "More is lent than it has.", "Release a Lease, or add capacity."
                found.append(Need(State("warning", "Overdrawn"), subject, cause, advice))
        return found

    async def blocks(self, place: Place) -> list[Block]:
        kind, namespace, name = place.subject()
        state = self.states.get(namespace)
        if kind == "Pool" and state and name in state.inventory.offers:
            return self._pool(Named(namespace, name, state), place)
        if kind == "Lease" and state and name in state.leases:
            return await self._lease(Named(namespace, name, state), place)
        if kind == "Resource" and (it := self.resources.every.get(f"{namespace}/{name}")):
            held = {each: it.beside(each) for each in it.state.holdings.on_resource.get(name, ())}
            return [*self.resources.of_one(it), self._holders(dict(sorted(held.items())), place)]
        if kind:
            return gone(kind, name)
        pool_head = ["Pool", "State", "vCPUs", "Memory, GB", "Networks", "Leases", ""]
        return [
            place.table("Pools", pool_head, self.pools, self._pool_cells, empty="There are none."),
            *self.resources.blocks(place),
            place.table(
                "Waiting",
                ["Place", "Lease", "Since", "Why it waits"],
                self.waiters,
                self._waiter_cells,
                words=_words,
                empty="Nobody waits.",
            ),
            place.table(
                "Failed",
                ["Lease", "Why"],
                self.failed,
                lambda it: [self._link(it, "Lease"), it.lease.fulfillment.message],
            ),
            place.table(
                "Networks that are not clean",
                ["Network", "Last job", "State", ""],
                self.dirty,
                _dirty_cells,
            ),
            self._timeline([it for key, it in self.pools.items() if place.matches(key)]),
            self._holders(self.holders, place),
            *await self._usage(place),
        ]

    def _link(self, it: Named, kind: str) -> Link:
        return it.link(kind, f"{it.namespace}/{it.name}" if len(self.states) > 1 else "")

    def _pool_cells(self, it: Named) -> list[Cell]:
        offer = it.state.inventory.offers[it.name]
        left = availability_of(offer, it.state.free())
        return [
            self._link(it, "Pool"),
            _openness(it),
            Meter(offer.vcpus - left.vcpus, offer.vcpus),
            Meter(offer.memory - left.memory, offer.memory),
            Meter(left.networks_total - left.networks, left.networks_total),
            left.leases,
            cordoning(it, it.pool.spec),
        ]

    def _waiter_cells(self, it: Named) -> list[Cell]:
        state, created = it.state, it.lease.metadata.creation_timestamp
        _, message, position = why_waiting(state, it.name)
        free, demand = state.free(), state.demand(it.lease)
        offers = state.feasibility.matches.offers(demand) if demand.needs_a_pool else []
        closed = [it.beside(offer.name) for offer in offers if free.closed(offer)]
        links = [pool.link("Pool", f"Pool {pool.name}") for pool in closed[:3]]
        return [
            position,
            self._link(it, "Lease"),
            Moment(created) if created else None,
            [message, *links],
        ]

    def _holders(self, holders: dict[str, Named], place: Place) -> Block:
        def cells(it: Named) -> list[Cell]:
            grant = it.state.holdings.grants[it.name]
            size = [f"{grant.vcpus} vCPUs", f"{grant.memory} GB"] if grant.pools else []
            return [
                self._link(it, "Lease"),
                grant.account or it.lease.job_name,
                [it.beside(pool).link("Pool") for pool in grant.pools]
                + [it.beside(name).link("Resource") for name in dict.fromkeys(grant.resources)],
                ", ".join([*size, *grant.networks]),
                Moment(grant.ends_at) if grant.ends_at else "when released",
                _lease_acts(it),
            ]

        head = ["Lease", "For", "In", "Holds", "Ends", ""]
        return place.table("Holding", head, holders, cells, words=_words, empty="Nothing is held.")

    def _timeline(self, pools: list[Named]) -> Timeline:
        lanes, is_cut = [], len(pools) > _LANES
        most = _SPANS // min(len(pools) or 1, _LANES)
        for pool in pools[:_LANES]:
            grants, held = (
                pool.state.holdings.grants,
                pool.state.holdings.on_pool.get(pool.name, ()),
            )
            spans = [
                Span(it.start, it.end, "maintenance", pool.link("Pool", it.reason or "maintenance"))
                for it in pool.pool.spec.maintenance
                if it.end > now()
            ]
            soonest = sorted(held, key=lambda it: (_order(grants[it].ends_at), it))
            for it in map(pool.beside, soonest[:most]):
                start = granted_at(it.lease, grants[it.name]) or now()
                spans.append(Span(start, grants[it.name].ends_at, "hold", it.link("Lease")))
            is_cut |= len(soonest) > most
            if spans:
                lanes.append((self._link(pool, "Pool"), spans))
        note = (
            f"Up to {_LANES} Pools, each with the {most} holds that end first. Search for others."
        )
        return Timeline("Timeline", lanes, note if is_cut else "")

    async def _usage(self, place: Place) -> list[Block]:
        month, totals = f"{now():%Y-%m}", dict[str, tuple[str, Totals]]()
        for namespace, state in self.states.items():
            try:
                _, history = await stored_history(self.client, namespace)
            except Error as error:
                return [Note("unknown", f"This month's use cannot be shown: {error}")]
            for name, grant in state.holdings.grants.items():
                if state.leases[name].phase == FULFILLED:
                    history.add(usage_record_of(state.leases[name], grant, now()))
            prefix = f"{namespace}/" if len(self.states) > 1 else ""
            for account, used in history.month(month).by("account").items():
                totals[prefix + account] = prefix + account, used

        def cells(row: tuple[str, Totals]) -> list[Cell]:
            name, used = row
            seconds, wait = (used.vcpu_seconds, used.memory_seconds), used.wait(0.5)
            median = None if wait is None else format_duration(wait)
            return [name, *(f"{it / 3600:,.1f}" for it in seconds), used.jobs, median]

        ranked = dict(sorted(totals.items(), key=lambda it: -it[1][1].vcpu_seconds))
        head = ["Account", "vCPU-hours", "GB-hours", "Jobs", "Median wait"]
        return [place.table("Use this month", head, ranked, cells)]

    def _pool(self, it: Named, place: Place) -> list[Block]:
        _, state, vcpus, memory, networks, *_ = self._pool_cells(it)
        facts = {
            "State": state,
            "Health gates": gates(it, it.pool.spec),
            "vCenter": it.pool.spec.server,
            "vCPUs": vcpus,
            "Memory, GB": memory,
            "Networks": networks,
        }
        held = {
            name: it.beside(name) for name in sorted(it.state.holdings.on_pool.get(it.name, ()))
        }
        return [
            Facts(f"Pool {it.name}", facts, [cordoning(it, it.pool.spec)]),
            self._timeline([it]),
            self._holders(held, place),
        ]

    async def _lease(self, it: Named, place: Place) -> list[Block]:
        found = findings(it.state, it.name)
        facts: dict[str, Cell] = {
            "State": State(_TONES.get(found["phase"], "busy"), found["phase"]),
            "Job": it.lease.job_name,
            "Account": found["account"] and found["account"]["account"],
            "Now": found["summary"],
        }
        if it.name in it.state.queue.by_name:
            spare = await snapshot(self.client, it.namespace)  # an estimate uses its state up
            start = await estimate(self.client, spare, it.name)
            facts["Estimated start"] = Moment(start) if start else "not known"
        pools = {row["pool"]: list(row.values()) for row in found["pools"]}
        head = ["Pool", "Free vCPUs", "Free GB", "Free networks", "Verdict"]
        return [
            Facts(f"Lease {it.name}", facts, _lease_acts(it)),
            place.table(
                "What each Pool says",
                head,
                pools,
                lambda row: [it.beside(row[0]).link("Pool"), *row[1:]],
            ),
        ]


def _closed_first(state: NamespaceState) -> list[str]:
    free, offers = state.free(), state.inventory.offers
    return sorted(offers, key=lambda it: (not free.closed(offers[it]), it))


def _order(end: datetime | None) -> float:
    return end.timestamp() if end else float("inf")


def _words(it: Named) -> str:
    grant = it.state.holdings.grants.get(it.name)
    held = [grant.account, *grant.pools, *grant.networks, *grant.resources] if grant else []
    return " ".join([it.lease.job_name, it.lease.job, *held])


def _openness(pool: Named) -> Cell:
    if why := pool.state.free().closed(pool.state.inventory.offers[pool.name]):
        return [State("warning", "Closed"), why.removeprefix("closed ")]
    return State("paused", "Excluded") if pool.pool.spec.exclude else State("healthy", "Open")


def _lease_acts(it: Named) -> list[Act]:
    effect = "The Lease is deleted. What it holds is lent again, even if its job still runs."
    release = it.act("Release", effect, "release", it.name)
    if not it.lease.spec.duration or it.lease.spec.starts_at:
        return [release]
    effect = "Its duration is raised. A Share or a maintenance window may still end it sooner."
    by = Field("--by", "By how much", "1h")
    return [it.act("Extend", effect, "extend", it.name, fields=(by,)), release]


def _cleaning_acts(it: Named) -> list[Act]:
    effect = "The Network is lent again. Whatever is still on it will meet the next job."
    clean = it.act("Mark as clean", effect, "clean", it.name, "--done")
    if it.state.used[it.name].quarantine:
        effect = "Its quarantine ends, and what is left on it is cleaned again."
        return [clean, it.act("Clean again", effect, "clean", it.name, "--retry")]
    effect = "Nothing more on it is destroyed, and it is quarantined."
    return [clean, it.act("Stop the cleaning", effect, "clean", it.name, "--stop")]


def _dirty_cells(it: Named) -> list[Cell]:
    use, record = it.state.used[it.name], record_of(it.state.inventory.networks[it.name])
    state = State("unhealthy", "Quarantined") if use.quarantine else State("busy", "Dirty")
    doomed = ", ".join(record.planned) if record and record.due else ""
    details = use.quarantine or (doomed and f"{state_of(it.state, it.name)}: {doomed}")
    return [it.name, use.job, [state, details], _cleaning_acts(it)]
