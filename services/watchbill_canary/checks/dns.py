"""Asks a DNS server."""

import asyncio
import copy
import ipaddress
import time
from contextlib import suppress
from itertools import chain
from typing import Any, cast

from watchbill_canary.clients import network
from watchbill_canary.probe import Context, Failure, Invalid, Policy, Result, deadline, drivers
from watchbill_canary.probe.fields import Check

_RESEND_SECONDS = 2
_FORMS = {
    "A": "{0.address}",
    "AAAA": "{0.address}",
    "CNAME": "{0.target}",
    "MX": "{0.exchange} {0.preference}",
    "NS": "{0.target}",
    "PTR": "{0.target}",
    "SRV": "{0.priority} {0.weight} {0.port} {0.target}",
    "TXT": "",
}


class Dns(Check):
    query: str = ""
    querytype: str = "A"
    """A (which gives IPv6 addresses too), AAAA, CNAME, MX, NS, PTR, SRV or TXT."""
    server: str = ""
    """The system's resolver by default."""
    port: int = 53
    minrecords: int = 0
    exactreply: tuple[str, ...] = ()
    """All the records, in any order and case."""
    timeout: int = 10
    """Seconds."""
    threshold_millis: int = 0

    @property
    def kind(self) -> str:
        return self.querytype.upper() or "A"

    @property
    def target(self) -> str:
        return f"{self.kind}/{self.query}" + (f"@{self.server}:{self.port}" if self.server else "")

    def validate(self) -> None:
        if self.kind not in _FORMS:
            raise ValueError(f"querytype must be one of {', '.join(_FORMS)}")
        self.require(query=self.query)
        if not 0 <= self.port < 65536:
            raise ValueError("port must be at most 65535")
        if self.kind == "PTR":
            ipaddress.ip_address(self.query)


async def probe(spec: Dns, context: Context, result: Result) -> None:
    await drivers.load("dns.asyncresolver", "dns._asyncio_backend")
    seconds = spec.timeout or 10
    async with deadline(seconds, spec.target):
        if spec.server or spec.kind != "A":
            resolver = await _resolver(spec, context)
            started = time.perf_counter()
            records = await _ask(resolver, spec)
        else:  # as any program would, with the hosts file and the search list
            started = time.perf_counter()
            records = await network.addresses(spec.query, Policy())  # nothing connects to them
    result.duration = max((time.perf_counter() - started) * 1000, 1)
    result.data["results"] = records = sorted(records)
    shown, wanted = f"[{' '.join(records)}]", sorted(map(str.lower, spec.exactreply))
    if not records:
        result.fail(f"{spec.query} has no {spec.kind} records")
    elif len(records) < spec.minrecords:
        result.fail(f"expected at least {spec.minrecords} records, and got {shown}")
    elif wanted and wanted != sorted(map(str.lower, records)):
        result.fail(f"expected [{' '.join(sorted(spec.exactreply))}], and got {shown}")
    elif 0 < spec.threshold_millis < result.duration:
        result.fail(f"took longer than the threshold of {spec.threshold_millis}ms")


async def _resolver(spec: Dns, context: Context) -> Any:
    from dns import asyncresolver, resolver

    try:
        asking = asyncresolver.Resolver(configure=not spec.server)
    except resolver.NoResolverConfiguration:
        raise Invalid("the system has no resolver; give a server") from None
    if spec.server:
        asking.port = spec.port or 53
        asking.nameservers = await network.addresses(spec.server.strip("[]"), context.policy)
    asking.lifetime = asking.timeout = (spec.timeout or 10) + 1  # the check's deadline ends it
    return asking


async def _patiently(asking: Any, *question: Any, **options: Any) -> Any:
    """Asks the next server, or the same one again, while still waiting for the earlier answers.

    dnspython would give up on a slow answer in order to ask again.
    """
    attempts: list[asyncio.Task[Any]] = []
    try:
        while True:
            attempts.append(asyncio.create_task(asking.resolve(*question, **options)))
            asking = copy.copy(asking)
            asking.nameservers = [*asking.nameservers[1:], *asking.nameservers[:1]]
            done, _ = await asyncio.wait(
                attempts, timeout=_RESEND_SECONDS, return_when="FIRST_COMPLETED"
            )
            if done:
                return done.pop().result()
    finally:
        for attempt in attempts:
            attempt.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)


async def _ask(asking: Any, spec: Dns) -> list[str]:
    """dnspython asks again over TCP when a reply is truncated."""
    from dns import exception, name, resolver, reversename

    async def answer(kind: str) -> Any:
        query = reversename.from_address(spec.query) if kind == "PTR" else spec.query
        return await _patiently(
            asking, query, kind, raise_on_no_answer=False, search=not spec.server
        )

    async def if_any(kind: str) -> list[Any]:
        """Some servers answer an error for a type that they have no record of."""
        try:
            return list((await answer(kind)).rrset or ())
        except (resolver.NXDOMAIN, resolver.NoNameservers):
            return []

    try:
        if spec.kind == "CNAME":  # as in Go: the end of the chain, which may be the name itself
            with suppress(resolver.NXDOMAIN, resolver.NoNameservers):
                if (addresses := await answer("A")).rrset:
                    return [str(addresses.canonical_name)]
        asked = [answer(spec.kind), *([if_any("AAAA")] if spec.kind == "A" else [])]
        main, *others = answers = await asyncio.gather(*asked, return_exceptions=True)
        for failure in (each for each in answers if isinstance(each, BaseException)):
            raise failure
        found = [*(cast(Any, main).rrset or ()), *chain(*cast(Any, others))]
    except resolver.NXDOMAIN:
        raise Failure(f"{spec.query}: no such name") from None
    except (exception.SyntaxError, name.NameTooLong) as error:
        raise Invalid(f"query: {error}") from None
    except (exception.DNSException, OSError) as error:
        raise Failure(str(error)) from None
    if spec.kind == "TXT":
        return [b"".join(record.strings).decode(errors="replace") for record in found]
    return [_FORMS[spec.kind].format(record) for record in found]
