"""Encodings, and the memory that all replies share."""

import asyncio
import gc
import gzip
import time
import weakref

import brotli
import pytest
import zstandard
from aiohttp import web

from probing.clients import budget
from probing.clients.web.wire import Wire
from tests.canary import sites
from tests.canary.bench import cel, failed, passed
from tests.harness import until

pytestmark = pytest.mark.asyncio(loop_scope="session")

TEXT = b"an error has occurred"


@pytest.mark.parametrize(
    ("encoding", "body", "cause"),
    [
        ("br", brotli.compress(TEXT), "test failed"),
        ("zstd", zstandard.compress(TEXT), "test failed"),
        ("gzip, br", brotli.compress(gzip.compress(TEXT)), "test failed"),
        ("br", brotli.compress(TEXT * 9)[:-3], "not valid br"),
        ("br", brotli.compress(bytes(11 << 20), quality=1), "larger than the limit"),
        ("compress", b"\x1f\x9d", "'compress', which we cannot decode"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
async def test_no_body_is_tested_while_it_is_encoded(check, site, encoding, body, cause):
    site.routes["/"] = lambda _: web.Response(body=body, headers={"Content-Encoding": encoding})
    failed(await check("http", url=site.url, test=cel("!content.contains('error')")), cause)


@pytest.fixture
def held(monkeypatch):
    """The bytes that the replies held after each piece."""
    monkeypatch.setattr(budget, "BUDGET_BYTES", 4 << 20)
    totals, grown = [], budget._BUDGET.grown

    def noting(share):
        grown(share)
        totals.append(budget._BUDGET._total)

    monkeypatch.setattr(budget._BUDGET, "grown", noting)
    return totals


def stream(pieces, then=0):
    async def answer(request):
        await (reply := web.StreamResponse()).prepare(request)
        for _ in range(pieces):
            await reply.write(bytes(1 << 16))
            await asyncio.sleep(0)
        await asyncio.sleep(then)
        return reply

    return answer


async def test_large_replies_take_turns(check, site, held):
    site.routes |= {"/large": stream(48), "/endless": stream(10**9)}
    paths = ["/large", "/endless"] * 12
    results = await asyncio.gather(*(check("http", url=site.url + path) for path in paths))
    assert all(map(passed, results[::2]))
    assert not any(it.passed for it in results[1::2])
    assert max(held) < 24 << 20
    assert not budget._BUDGET._total


async def test_a_large_reply_that_stalls_makes_room(check, site, held):
    site.routes |= {"/stalls": stream(80, then=60), "/large": stream(16)}
    stalling = asyncio.create_task(check("http", url=f"{site.url}/stalls"))
    while max(held, default=0) <= budget.BUDGET_BYTES:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    passed(await check("http", url=f"{site.url}/large"))
    failed(await stalling, "the memory which all checks share")


async def test_a_connection_is_freed_without_a_garbage_collection(check, site, monkeypatch):
    wires, connection_made = [], Wire.connection_made

    def noting(wire, transport):
        wires.append(weakref.ref(wire))
        connection_made(wire, transport)

    monkeypatch.setattr(Wire, "connection_made", noting)
    site.routes["/"] = stream(1)
    gc.disable()
    try:
        passed(await check("http", url=site.url))
        [wire] = wires
        await until(lambda: wire() is None)
    finally:
        gc.enable()


async def test_a_pause_of_ours_is_no_latency_of_the_target(check, site):
    def stall(phase, _):
        time.sleep(1.5 * (phase == "start"))

    def collect(_):
        gc.callbacks.append(stall)
        gc.collect()
        gc.callbacks.remove(stall)
        return sites.web.Response()

    site.routes["/"] = collect
    result = await check("http", url=site.url, thresholdMillis=1400)
    assert result.passed, result.error
