"""Reads a server's health from its management controller. Each part becomes a check of its own."""

from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

from msgspec.structs import replace
from multidict import CIMultiDict
from yarl import URL

from watchbill_canary.clients.web import logins
from watchbill_canary.clients.web.tls import Trust
from watchbill_canary.clients.web.visit import Login, Request, Visit, parse_url
from watchbill_canary.probe import Context, Failure, Inconclusive, Result, deadline
from watchbill_canary.probe.fields import Connected, Tls
from watchbill_canary.probe.results import stable_id

MAX_REQUESTS = 1000
MAX_PARTS = 1000
_KINDS = ("system", "drive", "power", "fan", "temperature")
_REPLY_BYTES = 1 << 20
_Json = dict[str, Any]
_Part = tuple[str, _Json]
"""What kind of part it is, and what the controller says of it."""


class Redfish(Connected):
    parts: tuple[str, ...] = ()
    """Any of system, drive, power, fan and temperature. All by default."""
    tls_config: Tls | None = None
    timeout: int = 120
    """Seconds. Controllers are slow, and each part may take a request."""

    def validate(self) -> None:
        super().validate()
        self.require(url=self.target)
        if set(self.parts) - set(_KINDS):
            raise ValueError(f"parts takes {', '.join(_KINDS)}")


class _Controller:
    """It only reads, and only from the host that the check names."""

    def __init__(self, url: URL, visit: Visit, login: Login | None) -> None:
        self._url, self._visit, self._login, self._requests = url.origin(), visit, login, 0

    async def parts(self, kinds: set[str]) -> AsyncIterator[tuple[str, _Part]]:
        """Each with the id of its system or chassis. It asks only for what those kinds need."""
        root = await self._get("/redfish/v1/")
        for system in await self._members(root.get("Systems")):
            if "system" in kinds:
                yield _id(system), ("system", system)
            for drive in await self._drives(system) if "drive" in kinds else ():
                yield _id(system), ("drive", drive)
        for chassis in await self._members(root.get("Chassis")):
            found = await self._power(chassis) if "power" in kinds else []
            found += await self._cooling(chassis) if kinds & {"fan", "temperature"} else []
            for part in found:
                if part[0] in kinds:
                    yield _id(chassis), part

    async def _drives(self, system: _Json) -> list[_Json]:
        stores = await self._members(system.get("Storage"))
        drives = [await self._follow(it) for store in stores for it in _objects(store, "Drives")]
        simple = [] if drives else await self._members(system.get("SimpleStorage"))
        return drives + [device for each in simple for device in _objects(each, "Devices")]

    async def _power(self, chassis: _Json) -> list[_Part]:
        """Many controllers have `Power` beside its successor, and it takes fewer requests."""
        if not (supplies := _objects(await self._follow(chassis.get("Power")), "PowerSupplies")):
            subsystem = await self._follow(chassis.get("PowerSubsystem"))
            supplies = await self._members(subsystem.get("PowerSupplies"))
        return [("power", it) for it in supplies]

    async def _cooling(self, chassis: _Json) -> list[_Part]:
        thermal = await self._follow(chassis.get("Thermal"))
        if not (fans := _objects(thermal, "Fans")):
            fans = await self._members(
                (await self._follow(chassis.get("ThermalSubsystem"))).get("Fans")
            )
        if not (temperatures := _objects(thermal, "Temperatures")):
            sensors = await self._members(chassis.get("Sensors"))
            temperatures = [it for it in sensors if it.get("ReadingType") == "Temperature"]
        return [*(("fan", it) for it in fans), *(("temperature", it) for it in temperatures)]

    async def _members(self, link: Any) -> list[_Json]:
        page, members = await self._follow(link), list[_Json]()
        while True:
            members += [await self._follow(it) for it in _objects(page, "Members")]
            if not (following := page.get("Members@odata.nextLink")):
                return members
            page = await self._get(following)

    async def _follow(self, link: Any) -> _Json:
        """Empty if there is no link."""
        path = link.get("@odata.id") if isinstance(link, dict) else None
        return await self._get(path) if path else {}

    async def _get(self, path: Any) -> _Json:
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            raise Inconclusive(f"the controller needs more than {MAX_REQUESTS:,} requests")
        if not (
            isinstance(path, str) and path.startswith("/") and path.isascii() and path.isprintable()
        ):
            raise Failure("the controller gave a link that is not a path")
        url = URL(f"{self._url}{path.replace(' ', '%20')}", encoded=True)
        headers = CIMultiDict({"Accept": "application/json", "OData-Version": "4.0"})
        reply = await self._visit.fetch(Request(url, headers=headers), self._login, 3)
        if reply.status != 200:
            raise Failure(f"{path[:200]}: expected {reply.status} to be 200")
        try:
            if isinstance(found := reply.json(), dict):
                return found
        except ValueError:
            pass
        raise Failure(f"{path[:200]}: the reply is not a JSON object")


async def probe(spec: Redfish, context: Context, result: Result) -> None:
    text, username, password = await context.connection(spec)
    url, username, password = logins.credentials(parse_url(text), username, password, context)
    login = await logins.with_password(username, password, context)
    found, names = list[Result](), Counter[str]()
    with Visit(context, await Trust.of(spec.tls_config, context), _REPLY_BYTES) as visit:
        async with deadline(spec.timeout or 120):
            parts = _Controller(url, visit, login).parts(set(spec.parts or _KINDS))
            async for owner, (kind, part) in parts:
                name = f"{owner} {kind} {'' if kind == 'system' else _name(part)}".strip()
                names[name] += 1
                if names.total() > MAX_PARTS:
                    raise Inconclusive(f"the controller reports more than {MAX_PARTS:,} parts")
                if judged := _judged(
                    f"{name} ({names[name]})" if names[name] > 1 else name, kind, part, result
                ):
                    found.append(judged)
    if not found:
        raise Failure("the controller reports the health of no part")
    result.generated, result.message = found, f"{len(found)} parts"
    result.data["results"] = [
        {"name": it.check.name, "pass": it.passed, **it.detail} for it in found
    ]


def _judged(name: str, kind: str, part: _Json, parent: Result) -> Result | None:
    """None for an empty bay, and for a part that reports no health, as in a machine that is off."""
    status = part["Status"] if isinstance(part.get("Status"), dict) else {}
    healths = [str(it)[:50] for key in ("Health", "HealthRollup") if (it := status.get(key))]
    if not healths or (status.get("State") == "Absent" and set(healths) == {"OK"}):
        return None
    old = parent.check
    check = replace(
        old,
        id=stable_id(old.id, name),
        parent=old.id,
        name=f"{old.name}: {name}",
        labels=old.labels | {"part": kind},
    )
    reading = next(
        (
            it
            for key in ("ReadingCelsius", "Reading")
            if isinstance(it := part.get(key), int | float)
        ),
        None,
    )
    result = Result(check, parent.start, duration=0, detail={"kind": kind, "reading": reading})
    if bad := next((it for it in healths if it != "OK"), None):
        result.fail(f"its health is {bad}")
    elif part.get("FailurePredicted") is True:
        result.fail("it predicts its own failure")
    return result


def _objects(parent: _Json, key: str) -> list[_Json]:
    listed = parent.get(key)
    return [it for it in listed if isinstance(it, dict)] if isinstance(listed, list) else []


def _id(resource: _Json) -> str:
    return str(resource.get("Id") or "")[:100]


def _name(part: _Json) -> str:
    return str(part.get("Name") or part.get("FanName") or part.get("MemberId") or _id(part))[:100]
